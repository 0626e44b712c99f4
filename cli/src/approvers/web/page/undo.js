// @ts-check
// An undo, a redo or a restore: first a preview, then that very plan, and what came of it.

import { Refusal } from "./api.js";
import * as diff from "./diff.js";
import { complain, element, expandable, fill, find, findInput, isResting, name, refuseTyping, rest } from "./dom.js";
import { count, fromProject } from "./words.js";

/** @typedef {import("./types.js").Report} Report */
/** @typedef {import("./types.js").Review} Review */
/** @typedef {import("./dom.js").Child} Child */
/**
 * @typedef {object} Job
 * @property {Review} review
 * @property {string} route
 * @property {"undo" | "redo" | "restore"} verb
 * @property {object} body
 * @property {string} title
 * @property {string} [plan] The fingerprint of the preview that is on the screen.
 */

const MOST_LISTED = 50;
const MOST_NAMED = 3;
const MOST_WARNINGS = 5;
const VERBS = { undo: "Undo", redo: "Redo", restore: "Restore" };
/** @type {[action: string, planned: string, done: string][]} */
const ACTIONS = [
  ["removed", "Removes", "removed"],
  ["restored", "Puts back", "put back"],
  ["moved", "Moves back", "moved back"],
  ["mode", "Restores the mode of", "restored the mode of"],
];

const dialog = /** @type {HTMLDialogElement} */ (find("#plan-dialog"));
const force = findInput("#force");
const external = findInput("#external");
const confirm = findInput("#confirm");
/** @type {?Job} A reply is dropped unless its job is still this one. */
let current = null;
/** @type {?HTMLElement} The row whose button opened the dialog. That button may go with the undo. */
let origin = null;

/**
 * @param {Job} job
 * @returns {void}
 */
export function offer(job) {
  origin = document.activeElement?.closest("li")?.querySelector("summary") ?? null;
  fill(find("#plan-heading"), name("span", job.title));
  confirm.textContent = VERBS[job.verb];
  force.checked = false;
  external.checked = false;
  hideChoices();
  dialog.showModal();
  preview(job);
}

/** @returns {void} */
function hideChoices() {
  for (const choice of ["#force-choice", "#external-choice"]) find(choice).hidden = true;
}

/** @returns {void} */
export function closeUndo() {
  current = null;
  dialog.close();
  for (const part of ["#plan-heading", "#plan"]) fill(find(part));
}

/**
 * Says what has been done, at the screen's edge, so that nothing moves.
 * @param {...Child} news Without any, the banner goes.
 * @returns {void}
 */
export function announce(...news) {
  fill(find("#undone"), ...news);
}

/**
 * @param {Job} job
 * @param {boolean} isPreview
 * @returns {Promise<Report>}
 */
function send({ review, route, verb, body, plan }, isPreview) {
  confirm.disabled = true;
  force.disabled = !isPreview;
  external.disabled = !isPreview;
  find("#cancel").textContent = isPreview ? "Cancel" : "Close";
  fill(find("#plan-problem"));
  fill(find("#plan"), element("p.meta", isPreview ? "Looking at the files…" : "Working… It goes on if you close this."));
  const terms = isPreview ? { dry_run: true } : { plan };
  const reach = verb === "restore" ? {} : { force: force.checked, external: external.checked };
  return review.api.send("POST", `${route}/${verb}?limit=${MOST_LISTED}`, { ...body, ...reach, ...terms });
}

/**
 * @param {unknown} error
 * @returns {void}
 */
function fail(error) {
  fill(find("#plan"));
  complain(find("#plan-problem"), error);
}

/**
 * @param {Job} job
 * @param {string} notice Why it is shown again.
 * @returns {Promise<void>}
 */
async function preview(job, notice = "") {
  current = job;
  try {
    const report = await send(job, true);
    if (current === job) showPlan(job, report, notice);
  } catch (error) {
    if (current === job) fail(error);
  }
}

/**
 * @param {Job} job
 * @param {Report} report
 * @param {string} notice
 * @returns {void}
 */
function showPlan(job, report, notice) {
  job.plan = report.plan;
  const planned = ACTIONS.filter(([action]) => report.done_counts[action]).map(([action, label]) => {
    const paths = report.done.filter((it) => it.action === action);
    return section("div", `${label} ${count(report.done_counts[action], "path")}`, paths, report.done_counts[action], job);
  });
  const isMoot = !planned.length && !report.left_count;
  const isAsWanted = report.step_count > 0 || job.verb === "restore";
  fill(
    find("#plan"),
    notice && element("p.conflicts.stale", notice),
    isMoot && element("p", isAsWanted ? "The files are already as they were." : "There is nothing to take back."),
    job.review.isRunning && element("p.warn", "An agent is still at work here, and is not told."),
    ...trouble(report, "Leaves alone", job),
    ...planned,
    planned.length > 0 && element("p.meta", "All that this replaces or removes is saved first."),
  );
  find("#force-choice").hidden = !report.force_helps && !force.checked;
  find("#external-choice").hidden = !report.external_left && !external.checked;
  confirm.disabled = isMoot ? report.step_count === 0 : planned.length === 0;
  rest(dialog);
}

/**
 * @param {Job} job
 * @returns {Promise<void>}
 */
async function carryOut(job) {
  current = job;
  try {
    const report = await send(job, false);
    if (current === job) showOutcome(job, report);
  } catch (error) {
    if (current !== job) return;
    const isStale = error instanceof Refusal && error.code === "stale_plan";
    if (!dialog.open) announce(complain(element("span.bad"), error));
    else if (isStale) preview({ ...job }, "Nothing was done, as things have changed since the preview. This is what it would do now.");
    else fail(error);
  } finally {
    dispatchEvent(new Event("stale"));
  }
}

/**
 * @param {Job} job
 * @param {Report} report
 * @returns {void}
 */
function showOutcome(job, report) {
  announce(outcome(job, report));
  if ((report.left_count || report.warnings.length) && dialog.open) {
    fill(find("#plan"), element("p", outcome(job, report)), ...trouble(report, "Left alone", job));
    hideChoices();
  } else {
    closeUndo();
    origin?.focus({ preventScroll: true });
  }
}

/**
 * @param {Job} job
 * @param {Report} report
 * @returns {HTMLElement} One sentence, which names the first few paths of each kind.
 */
function outcome({ verb, review }, report) {
  /** @type {(paths: {path: string, count?: number}[], total: number) => string} */
  const named = (paths, total) => {
    const first = paths.slice(0, MOST_NAMED);
    const others = first.reduce((left, it) => left - (it.count ?? 1), total);
    const names = first.map((it) => fromProject(it.path, review.root)).join(", ");
    return others > 0 ? `${names} and ${others.toLocaleString("en")} more` : names;
  };
  const deeds = [];
  for (const [action, , done] of ACTIONS) {
    const paths = report.done.filter((it) => it.action === action);
    if (paths.length) deeds.push(`${done} ${named(paths, report.done_counts[action])}`);
  }
  if (report.left_count) deeds.push(`left ${named(report.left, report.left_count)} alone`);
  return name("span", `${VERBS[verb]}: ${deeds.join("; ") || "no file had to change"}.`);
}

/**
 * @param {Report} report
 * @param {string} label
 * @param {Job} job
 * @returns {Child[]}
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
 * @param {import("./types.js").Fate[]} paths The first of them.
 * @param {number} total
 * @param {Job} job
 * @returns {HTMLElement}
 */
function section(kind, heading, paths, total, { review }) {
  const items = paths.map(({ path, cause, merged, diff: change, refs = [], count: within = 1 }) =>
    element(
      "li",
      name("code", fromProject(path, review.root)),
      within > 1 && element("span.tag.plain", count(within, "path")),
      merged && element("span.tag.good", "Merged: later edits stay"),
      ...[cause, ...refs].map((phrase) => phrase && element("span.meta.sentence", phrase.replace("with --external", "if you tick the box below"))),
      change && expandable(element("summary", "What changes in it"), () => [diff.show(change)], paths.length <= MOST_NAMED),
    ),
  );
  const unlisted = paths.reduce((left, it) => left - (it.count ?? 1), total);
  const more = unlisted > 0 && element("li.meta", `and ${unlisted.toLocaleString("en")} more`);
  return element(kind, element("h3", heading), element("ul", ...items, more));
}

for (const choice of [force, external]) choice.addEventListener("change", () => current && preview({ ...current }));
confirm.addEventListener("click", () => current && !isResting(confirm) && carryOut({ ...current }));
for (const control of [confirm, force, external]) refuseTyping(control, find("#cancel"));
find("#cancel").addEventListener("click", () => dialog.close());
find("#dismiss").addEventListener("click", () => announce());
