// @ts-check
// One session: its steps and decisions in one timeline, or its files.

import * as decisionRow from "./decision.js";
import { button, element, expandable, fill, find, findInput, reconcile, rest, shortcut } from "./dom.js";
import { FileList, reloadOpened, tally } from "./files.js";
import { Pager } from "./pager.js";
import { longCommand } from "./request.js";
import { circumstances, state } from "./sessions.js";
import { closeUndo, offerUndo } from "./undo.js";
import { count, dotted, size, when } from "./words.js";

/** @typedef {import("./types.js").Approval} Approval */
/** @typedef {import("./types.js").Decision} Decision */
/** @typedef {import("./types.js").Review} Review */
/** @typedef {import("./types.js").Step} Step */
/** @typedef {Step | Decision} Moment */

const SHORT_COMMAND = 32;
/** @type {Record<string, number>} */
const MOVE_KEYS = { j: 1, k: -1 };

const stale = () => dispatchEvent(new Event("stale"));
const search = findInput("#search");
const pager = new Pager(50, () => {
  find("#review-tabs").scrollIntoView({ block: "nearest" });
  stale();
});
/** @type {Set<number>} A step that is undone is drawn anew, and stays open. */
const openSteps = new Set();
/** @type {?Review} */
let review = null;
/** @type {?FileList} */
let allFiles = null;

/** @type {import("./types.js").View["refresh"]} */
export async function refresh(api, id) {
  const run = await api.get(`runs/${id}`);
  const isNew = JSON.stringify(run) !== JSON.stringify(review?.run);
  review = Object.assign(review ?? { api }, { run });
  if (isNew) showHead(review);
  // What failed while the server was away gets another try.
  if (isNew || find("#review .unreachable")) reloadOpened();
  if (find("#timeline-tab").ariaPressed === "true") return showTimeline(review);
  if (allFiles?.search === search.value) return;
  allFiles ??= new FileList(review);
  fill(find("#all-files"), allFiles.element);
  await allFiles.refresh(search.value);
}

/** @returns {void} */
export function clear() {
  review = allFiles = null;
  openSteps.clear();
  pager.rewind();
  search.value = "";
  closeUndo();
  selectTab("timeline");
  for (const part of ["#run-command", "#run-facts", "#undone", "#timeline", "#all-files"]) find(part).replaceChildren();
  find("#review-body").hidden = true;
}

/**
 * @param {Review} review
 * @returns {void}
 */
function showHead({ run }) {
  const { saved } = run;
  fill(find("#run-command"), longCommand("code", run.command));
  const held = saved && dotted(count(saved.steps, "step"), `${size(saved.bytes)} held`);
  fill(
    find("#run-facts"),
    element("p", state(run), element("span.meta", ` · ${circumstances(run)} · ${run.run_id}`)),
    saved?.steps ? element("p", tally(saved.counts), element("span.meta.held", held)) : element("p.meta", "No change to a file is recorded."),
    saved?.warning && element("p.warn.sentence", saved.warning),
  );
  find("#undo-all").hidden = !saved?.can_undo;
  find("#redo").hidden = !saved?.can_redo;
  find("#review-body").hidden = false;
}

/**
 * @param {Review} review
 * @returns {Promise<void>}
 */
async function showTimeline(review) {
  const { api, run } = review;
  const [{ items, total }, expired] = await Promise.all([
    api.page(`runs/${run.run_id}/timeline`, { search: search.value, ...pager.query }),
    /** @type {Promise<Approval[]>} */ (run.running ? api.get("approvals", { expired: true }) : []),
  ]);
  /** @type {(decision: Decision) => decisionRow.Row} */
  const row = (decision) => ({
    decision,
    expired: expired.find((it) => it.approval_id === decision.approval_id),
    isRunning: run.running,
    isInSession: true,
  });
  const list = find("#timeline");
  const moved = reconcile(
    list,
    /** @type {Moment[]} */ (items),
    (it) => ("step" in it ? JSON.stringify(it) : decisionRow.keyOf(row(it))),
    (it) => ("step" in it ? buildStep(review, it) : decisionRow.build(api, row(it))),
  );
  if (moved && expired.length) rest(list);
  pager.show(total);
  list.hidden = total === 0;
  fill(find("#no-moments"), total === 0 && (search.value ? "Nothing matches." : "No step has changed a file, and no command was flagged."));
}

/**
 * @param {Review} review
 * @param {Step} step
 * @returns {HTMLElement}
 */
function buildStep(review, step) {
  const number = step.step;
  const summary = element(
    "summary",
    element("span.outcome", `Step ${number}`, step.undone && element("span.tag.plain", "Undone")),
    decisionRow.brief(step.command),
    element("span.meta", step.gaps.length > 0 && element("span.tag.warn", "Perhaps more"), tally(step.counts), when(step.time_ms)),
  );
  const content = () => {
    const files = new FileList(review, number);
    // A step that was found by a file's name shows that file.
    const needle = search.value.toLowerCase();
    files.refresh(step.command.toLowerCase().includes(needle) ? "" : search.value);
    /** @type {(label: string, scope: object, title: string) => HTMLElement} */
    const undo = (label, scope, title) => button(label, () => offerUndo(review, "undo", scope, title), ".small");
    return [
      (step.command.length > SHORT_COMMAND || step.command.includes("\n")) && longCommand("pre.script", step.command),
      ...step.gaps.map((gap) => element("p.warn", `It may have changed more than is listed: ${gap}.`)),
      element(
        "div.actions",
        !step.undone && undo("Undo this step", { step: number }, `Undo step ${number}`),
        undo("Undo from here on", { since: number }, `Undo step ${number} and all after it`),
      ),
      files.element,
    ];
  };
  const details = expandable(summary, content, openSteps.has(number));
  details.addEventListener("toggle", () => (details.open ? openSteps.add(number) : openSteps.delete(number)));
  return element(step.undone ? "li.step.undone" : "li.step", details);
}

/**
 * @param {"timeline" | "files"} wanted
 * @returns {void}
 */
function selectTab(wanted) {
  for (const tab of ["timeline", "files"]) {
    find(`#${tab}-tab`).ariaPressed = String(tab === wanted);
    find(`#${tab}-part`).hidden = tab !== wanted;
  }
}

find("#timeline-part").append(pager.element);
for (const tab of /** @type {const} */ (["timeline", "files"])) {
  find(`#${tab}-tab`).addEventListener("click", () => {
    selectTab(tab);
    stale();
  });
}
search.addEventListener("input", () => {
  pager.rewind();
  find("#timeline").replaceChildren();
  stale();
});
find("#undo-all").addEventListener("click", () => review && offerUndo(review, "undo", { all: true }, "Undo the whole session"));
find("#redo").addEventListener("click", () => review && offerUndo(review, "redo", {}, "Redo: take back the last undo"));

document.addEventListener("keydown", (event) => {
  if (!review || document.querySelector("dialog[open]")) return;
  if (shortcut(event) === "/") {
    event.preventDefault();
    search.focus();
  }
  const move = MOVE_KEYS[shortcut(event)];
  if (!move) return;
  const rows = [...find("#review").querySelectorAll("summary")].filter((it) => it.checkVisibility());
  const current = rows.findLastIndex((it) => it.closest("li")?.contains(document.activeElement));
  rows[current < 0 ? 0 : current + move]?.focus();
});
