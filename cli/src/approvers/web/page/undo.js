// @ts-check
// An undo or a redo: first a preview, then the deed, and what came of it.

import { complain, element, fill, find, findInput, isResting, rest } from "./dom.js";
import { count, fromProject } from "./words.js";

/** @typedef {import("./types.js").Report} Report */
/** @typedef {import("./types.js").Review} Review */
/** @typedef {{review: Review, verb: "undo" | "redo", scope: object}} Job */

const MOST_LISTED = 50;
const MOST_WARNINGS = 5;
/** @type {[action: string, planned: string, done: string][]} */
const ACTIONS = [
  ["removed", "Removes", "removed"],
  ["restored", "Puts back", "put back"],
  ["moved", "Moves back", "moved back"],
  ["mode", "Restores the mode of", "given the old mode"],
];

const dialog = /** @type {HTMLDialogElement} */ (find("dialog"));
const force = findInput("#force");
const confirm = findInput("#confirm");
/** @type {?Job} A reply is dropped unless its job is still this one. */
let current = null;

/**
 * @param {Review} review
 * @param {Job["verb"]} verb
 * @param {object} scope As in the API's body.
 * @param {string} title
 * @returns {void}
 */
export function offerUndo(review, verb, scope, title) {
  fill(find("#plan-heading"), title);
  confirm.textContent = verb === "undo" ? "Undo" : "Redo";
  force.checked = false;
  find("#force-choice").hidden = true;
  dialog.showModal();
  preview({ review, verb, scope });
}

/** @returns {void} */
export function closeUndo() {
  current = null;
  dialog.close();
  for (const part of ["#plan-heading", "#plan"]) fill(find(part));
}

/**
 * @param {Job} job
 * @param {boolean} isPreview
 * @returns {Promise<?Report>}
 */
async function send(job, isPreview) {
  const { review, verb, scope } = (current = job);
  confirm.disabled = true;
  force.disabled = !isPreview;
  find("#cancel").textContent = isPreview ? "Cancel" : "Close";
  fill(find("#plan-problem"));
  fill(find("#plan"), element("p.meta", isPreview ? "Looking at the files…" : "Working… It goes on if you close this."));
  try {
    const body = { ...scope, force: force.checked, dry_run: isPreview };
    const report = await review.api.send("POST", `runs/${review.run.run_id}/${verb}?limit=${MOST_LISTED}`, body);
    return current === job ? report : null;
  } catch (error) {
    if (current !== job) return null;
    fill(find("#plan"));
    complain(find("#plan-problem"), error);
    return null;
  } finally {
    if (!isPreview) dispatchEvent(new Event("stale"));
  }
}

/**
 * @param {Job} job
 * @returns {Promise<void>}
 */
async function preview(job) {
  const report = await send(job, true);
  if (!report) return;
  const { run } = job.review;
  const planned = ACTIONS.filter(([action]) => report.done_counts[action]).map(([action, label]) => {
    const paths = report.done.filter((it) => it.action === action);
    return section("div", `${label} ${count(report.done_counts[action], "path")}`, paths, report.done_counts[action], job);
  });
  const isMoot = !planned.length && !report.left_count;
  fill(
    find("#plan"),
    isMoot && element("p", report.steps.length ? "The files are already as they were." : "There is nothing to take back."),
    run.running && element("p.warn", "The session still runs, and its agent is not told."),
    ...trouble(report, "Leaves alone", job),
    ...planned,
    planned.length > 0 && element("p.meta", "All that this replaces or removes is saved first."),
  );
  find("#force-choice").hidden = !report.left_count && !force.checked;
  confirm.disabled = isMoot ? report.steps.length === 0 : planned.length === 0;
  rest(dialog);
}

/**
 * @param {Job} job
 * @returns {Promise<void>}
 */
async function carryOut(job) {
  const report = await send(job, false);
  if (!report) return;
  const counts = report.done_counts;
  const deeds = ACTIONS.filter(([action]) => counts[action]).map(([action, , done]) => `${count(counts[action], "path")} ${done}`);
  const left = report.left_count > 0 ? [`${count(report.left_count, "path")} left alone`] : [];
  const outcome = `${job.verb === "undo" ? "Undo" : "Redo"}: ${[...deeds, ...left].join(", ") || "no file had to change"}.`;
  const news = fill(find("#undone"), outcome);
  if (report.left_count && dialog.open) {
    fill(find("#plan"), element("p", outcome), ...trouble(report, "Left alone", job));
    find("#force-choice").hidden = true;
  } else {
    closeUndo();
    news.focus();
  }
}

/**
 * @param {Report} report
 * @param {string} label
 * @param {Job} job
 * @returns {import("./dom.js").Child[]}
 */
function trouble({ left, left_count: total, warnings }, label, job) {
  const more = warnings.length - MOST_WARNINGS;
  return [
    total > 0 && section("div.conflicts", `${label} ${count(total, "path")}`, left, total, job),
    ...warnings.slice(0, MOST_WARNINGS).map((warning) => element("p.warn.sentence", warning)),
    more > 0 && element("p.warn", `And ${count(more, "more warning")}.`),
  ];
}

/**
 * @param {string} kind
 * @param {string} heading
 * @param {{path: string, cause?: string, count?: number}[]} paths The first of them.
 * @param {number} total
 * @param {Job} job
 * @returns {HTMLElement}
 */
function section(kind, heading, paths, total, { review }) {
  const items = paths.map(({ path, cause, count: within = 1 }) =>
    element(
      "li",
      element("code", fromProject(path, review.run.workspace)),
      within > 1 && element("span.tag.plain", count(within, "path")),
      cause && element("span.meta.sentence", cause),
    ),
  );
  const unlisted = paths.reduce((left, it) => left - (it.count ?? 1), total);
  const more = unlisted > 0 && element("li.meta", `and ${unlisted.toLocaleString("en")} more`);
  return element(kind, element("h3", heading), element("ul", ...items, more));
}

force.addEventListener("change", () => current && preview({ ...current }));
confirm.addEventListener("click", () => current && !isResting(confirm) && carryOut({ ...current }));
find("#cancel").addEventListener("click", () => dialog.close());
