// @ts-check
// One session or one project: its timeline, or what it did to each file.

import { complain, element, fill, find, findInput, link, name, shortcut } from "./dom.js";
import { fileList, foldedFiles } from "./files.js";
import * as leftovers from "./leftovers.js";
import { Pager } from "./pager.js";
import * as place from "./place.js";
import { longCommand } from "./request.js";
import { loaded, reloadOpened } from "./rows.js";
import { state } from "./sessions.js";
import { lineCounts, tally, undoneTag } from "./tally.js";
import { showMoments } from "./timeline.js";
import { announce, closeUndo, offer } from "./undo.js";
import { count, dotted, lastName, size, when } from "./words.js";

/** @typedef {import("./types.js").Approval} Approval */
/** @typedef {import("./types.js").Project} Project */
/** @typedef {import("./types.js").Review} Review */
/** @typedef {import("./types.js").Run} Run */
/** @typedef {import("./types.js").Saved} Saved */

const NO_RECORD = "Nothing is on record, so files may have changed all the same. Either undo was off, or the record has been forgotten or has expired.";
/** @type {Record<string, number>} */
const MOVE_KEYS = { j: 1, k: -1 };

const stale = () => dispatchEvent(new Event("stale"));
const search = findInput("#search");
const since = findInput("#since");
const pager = new Pager(50, place.pageInAddress, () => {
  find("#review-tabs").scrollIntoView({ block: "nearest" });
  stale();
});
/** @type {?Review} */
let review = null;
/** The head, and the options of the Files tab, as they are on the screen. */
let shownHead = "";
let shownFiles = "";

/** @type {import("./types.js").View["refresh"]} */
export async function refresh(api, id) {
  const isProject = place.path().startsWith("#/projects/");
  const route = `${isProject ? "workspaces" : "runs"}/${id}`;
  /** @type {Run | Project} */
  const subject = await api.get(route);
  const hasChanged = review !== null && review.saved?.revision !== subject.saved?.revision;
  if (!review) {
    search.value = place.option("search");
    since.value = place.option("since");
  }
  const facts = { project: subject.workspace_id, root: subject.workspace, isRunning: subject.running, saved: subject.saved };
  review = Object.assign(review ?? { api, route, isProject }, facts);
  if (JSON.stringify(subject) !== shownHead) showHead(review, subject);
  shownHead = JSON.stringify(subject);
  // What failed while the server was away gets another try.
  if (hasChanged || find("#review .unreachable")) reloadOpened();
  if (showTab() === "files") showFiles(review);
  else await showTimeline(review);
}

/** @returns {void} */
export function clear() {
  review = null;
  shownHead = "";
  shownFiles = "";
  closeUndo();
  announce();
  leftovers.clear();
  for (const part of ["#run-command", "#run-facts", "#timeline", "#all-files", "#net", "#checkpoint-problem"]) find(part).replaceChildren();
  for (const part of ["#review-body", "#undo-all", "#redo"]) find(part).hidden = true;
}

/**
 * @param {Review} review
 * @param {Run | Project} subject
 * @returns {void}
 */
function showHead(review, subject) {
  const { saved } = subject;
  const isRun = "run_id" in subject;
  fill(find("#run-command"), isRun ? longCommand("code", subject.command) : name("span", lastName(subject.workspace)));
  fill(
    find("#run-facts"),
    isRun ? sessionFacts(subject) : projectFacts(subject),
    saved?.steps
      ? element("p", tally(saved.standing), element("span.meta.held", dotted(count(saved.steps, "step"), `${size(saved.bytes)} held`)), undoneTag(saved))
      : element(saved ? "p.meta" : "p.warn", whyNoFiles(saved)),
    saved?.warning && element("p.warn.sentence", saved.warning),
  );
  find("#undo-all").hidden = !saved?.can_undo;
  find("#undo-all").textContent = isRun ? "Undo everything" : "Undo the last step";
  find("#redo").hidden = !saved?.can_redo;
  find("#new-checkpoint").hidden = isRun || !saved;
  const names = isRun ? [] : subject.checkpoints.map((it) => it.checkpoint);
  fill(find("#checkpoints"), ...names.map((value) => Object.assign(element("option"), { value })));
  leftovers.show(review, subject.left_running);
  find("#review-body").hidden = false;
}

/**
 * @param {Run} run
 * @returns {HTMLElement}
 */
function sessionFacts(run) {
  const project = run.workspace_id && link(`#/projects/${run.workspace_id}`, name("span", run.workspace ?? "Its folder"));
  const rest = dotted(when(run.started_at_ms), run.yolo && "YOLO", run.run_id);
  return element("p", state(run), element("span.meta", " · ", project || "No project", ` · ${rest}`));
}

/**
 * @param {Project} project
 * @returns {HTMLElement}
 */
function projectFacts(project) {
  const sessions = link(`#/sessions?project=${project.workspace_id}`, count(project.sessions, "session"));
  return element("p.meta", name("span", project.workspace), " · ", sessions);
}

/**
 * No record is never shown as no change.
 * @param {?Saved} saved
 * @returns {string}
 */
function whyNoFiles(saved) {
  if (!saved) return NO_RECORD;
  if (saved.incomplete || saved.warning) return "No change that stands is on record. But the record is not whole, so files may have changed.";
  if (saved.undone) return "All that was changed has been undone.";
  return saved.steps ? "On balance the steps that stand have changed no file, apart from any that are folded." : "No change is on record. Excluded and temporary folders are not recorded.";
}

/** @returns {"timeline" | "files"} */
function showTab() {
  const wanted = place.option("tab") === "files" ? "files" : "timeline";
  for (const tab of ["timeline", "files"]) {
    find(`#${tab}-tab`).ariaPressed = String(tab === wanted);
    find(`#${tab}-part`).hidden = tab !== wanted;
  }
  return wanted;
}

/**
 * @param {Review} review
 * @returns {Promise<void>}
 */
async function showTimeline(review) {
  const { api, route, isRunning, saved } = review;
  const needle = place.option("search");
  /** @type {(query: import("./api.js").Query) => Promise<Approval[]> | Approval[]} */
  const requests = (query) => (isRunning ? api.get("approvals", query) : []);
  const [{ items, total }, expired, approved] = await Promise.all([
    api.page(`${route}/timeline`, { full: true, search: needle, ...pager.query }),
    requests({ expired: true }),
    requests({ approved: true }),
  ]);
  if (needle !== place.option("search") || place.option("tab") === "files") return;
  showMoments(review, find("#timeline"), items, [...approved, ...expired]);
  pager.show(total);
  find("#timeline").hidden = total === 0;
  fill(find("#no-moments"), total === 0 && (needle ? "Nothing matches." : `${whyNoFiles(saved)} No command was flagged.`));
}

/**
 * @param {Review} review
 * @returns {void}
 */
function showFiles(review) {
  const needle = place.option("search");
  const from = place.option("since") || undefined;
  if (shownFiles === JSON.stringify([needle, from])) return;
  shownFiles = JSON.stringify([needle, from]);
  const span = {
    route: review.route,
    query: { standing: true, folded: false, since: from },
    undo: from ? { since: from } : { all: true },
    title: (/** @type {string} */ file) => `Undo all changes to ${file}${from ? ` since ${from}` : ""}`,
  };
  const nothing = () => (from && review.saved ? `No change since ${from} is on record and still stands.` : whyNoFiles(review.saved));
  const files = fileList(review, span, { search: needle, memory: place.pageInAddress, nothing });
  fill(find("#all-files"), files, foldedFiles(review, span, needle));
  const sum = element("span");
  const draw = (/** @type {import("./types.js").Stat} */ stat) => fill(sum, tally(stat.counts), lineCounts(stat.lines));
  fill(find("#net"), loaded(() => review.api.get(`${review.route}/stat`, { ...span.query, search: needle }), draw, sum).element);
}

/**
 * @param {Record<string, string>} options
 * @returns {void}
 */
function choose(options) {
  place.setOptions({ ...options, page: "" });
  shownFiles = "";
  stale();
}

/**
 * @param {boolean} open
 * @returns {void}
 */
function openAll(open) {
  for (const details of find("#all-files").querySelectorAll(".file:not(.version) > details")) details.toggleAttribute("open", open);
}

find("#timeline-part").append(pager.element);
find("#timeline-tab").addEventListener("click", () => choose({ tab: "" }));
find("#files-tab").addEventListener("click", () => choose({ tab: "files" }));
search.addEventListener("input", () => {
  find("#timeline").replaceChildren();
  choose({ search: search.value });
});
since.addEventListener("change", () => choose({ since: since.value.trim() }));
find("#open-all").addEventListener("click", () => openAll(true));
find("#close-all").addEventListener("click", () => openAll(false));
find("#undo-all").addEventListener("click", () => {
  if (!review) return;
  const scope = review.isProject ? { body: {}, title: "Undo the last step" } : { body: { all: true }, title: "Undo the whole session" };
  offer({ review, route: review.route, verb: "undo", ...scope });
});
find("#redo").addEventListener("click", () => review && offer({ review, route: review.route, verb: "redo", body: {}, title: "Redo: take back the last undo" }));
find("#new-checkpoint").addEventListener("submit", async (event) => {
  event.preventDefault();
  const field = findInput("#checkpoint-name");
  try {
    await review?.api.send("POST", `${review.route}/checkpoints`, { name: field.value.trim() });
    field.value = "";
    fill(find("#checkpoint-problem"));
    stale();
  } catch (error) {
    complain(find("#checkpoint-problem"), error);
  }
});

document.addEventListener("keydown", (event) => {
  if (!review || document.querySelector("dialog[open]")) return;
  if (shortcut(event) === "/") {
    event.preventDefault();
    search.focus();
  }
  const move = MOVE_KEYS[shortcut(event)];
  if (!move) return;
  const rows = [...find("#review").querySelectorAll("li > details > summary")].filter((it) => it.checkVisibility());
  const current = rows.findLastIndex((it) => it.closest("li")?.contains(document.activeElement));
  /** @type {HTMLElement | undefined} */ (rows[current < 0 ? 0 : current + move])?.focus();
});
