// @ts-check
// What happened, newest first: steps, decisions, checkpoints and other people's edits.

import * as decisionRow from "./decision.js";
import { button, element, expandable, fill, link, name, rest } from "./dom.js";
import { fileList } from "./files.js";
import { Pager } from "./pager.js";
import * as place from "./place.js";
import { longCommand } from "./request.js";
import { loaded, showRows } from "./rows.js";
import { tally, undoneTag } from "./tally.js";
import { offer } from "./undo.js";
import { count, fromProject, when } from "./words.js";

/** @typedef {import("./types.js").Approval} Approval */
/** @typedef {import("./types.js").Review} Review */
/** @typedef {import("./types.js").Step} Step */
/** @typedef {import("./types.js").Moment} Moment */
/** @typedef {import("./rows.js").Row<any>} Row */

const MOMENTS_A_PAGE = 50;
const SHORT_COMMAND = 32;

/**
 * @param {Review} review
 * @param {HTMLElement} list
 * @param {Moment[]} moments
 * @param {Approval[]} late The requests that can still be approved, or their approval withdrawn.
 * @returns {void}
 */
export function showMoments(review, list, moments, late) {
  /** @type {(decision: import("./types.js").Decision) => decisionRow.Row} */
  const asRow = (decision) => ({
    decision,
    expired: late.find((it) => it.approval_id === decision.approval_id),
    isRunning: review.isRunning,
    isInSession: true,
  });
  /** @type {(moment: Moment) => string} */
  const keyOf = (moment) => {
    if ("step" in moment) return `step ${moment.run_id} ${moment.step}`;
    if ("approval_id" in moment) return decisionRow.keyOf(asRow(moment));
    return "folded_steps" in moment ? `folded ${moment.from}` : JSON.stringify(moment);
  };
  /** @type {(moment: Moment) => Row} */
  const build = (moment) => {
    if ("step" in moment) return stepRow(review, moment);
    if ("approval_id" in moment) return { element: decisionRow.build(review.api, asRow(moment)) };
    if ("folded_steps" in moment) return foldedRow(review, moment);
    return "checkpoint" in moment ? checkpointRow(review, moment) : othersRow(review, moment);
  };
  if (showRows(list, moments, keyOf, build) && late.length) rest(list);
}

/**
 * @param {Review} review
 * @param {Step} first
 * @returns {Row}
 */
function stepRow(review, first) {
  const number = first.step;
  const route = `runs/${first.run_id}`;
  const row = element("li.step");
  const summary = element("summary");
  const gaps = element("div");
  let step = first;
  const undoStep = () => offer({ review, route, verb: "undo", body: { step: number }, title: `Undo step ${number}` });
  const undoOnwards = () => {
    const since = review.isProject ? step.at : number;
    offer({ review, route: review.route, verb: "undo", body: { since }, title: `Undo step ${number} and all after it` });
  };
  const undo = button("Undo this step", undoStep, ".small");
  const update = (/** @type {Step} */ now) => {
    step = now;
    fill(
      summary,
      element("span.outcome", `Step ${number}`, undoneTag(step)),
      decisionRow.brief(step.title),
      element("span.meta", step.gaps.length > 0 && element("span.tag.warn", "Perhaps more"), tally(step.counts), when(step.time_ms)),
    );
    fill(gaps, ...step.gaps.map((gap) => element("p.warn", `It may have changed more than is listed: ${gap}.`))).hidden = !step.gaps.length;
    row.classList.toggle("undone", step.undone);
    undo.hidden = step.undone;
  };
  update(first);

  const content = () => {
    const span = { route, query: { step: number }, undo: { step: number }, title: (/** @type {string} */ file) => `Undo what step ${number} did to ${file}` };
    // A step that was found by a file's name shows that file.
    const search = place.option("search").trim();
    const isFoundByTitle = step.title.toLowerCase().includes(search.toLowerCase());
    const session = review.isProject && link(`#/sessions/${step.run_id}`, `Session ${step.run_id}`);
    return [
      (step.title.length > SHORT_COMMAND || step.title.includes("\n")) && longCommand("pre.script", step.title),
      gaps,
      element("div.actions", undo, button("Undo from here on", undoOnwards, ".small"), session),
      fileList(review, span, { search: isFoundByTitle ? "" : search }),
    ];
  };
  const key = `step ${first.run_id} ${number}`;
  row.append(place.remember(key, expandable(summary, content, place.wasOpen(key))));
  return { element: row, update };
}

/**
 * @param {Review} review
 * @param {import("./types.js").Folded} first
 * @returns {Row}
 */
function foldedRow(review, first) {
  const summary = element("summary");
  const key = `folded ${first.from}`;
  let folded = first;
  let reload = () => {};
  const update = (/** @type {import("./types.js").Folded} */ now) => {
    folded = now;
    const what = element("span.plain", `${count(now.folded_steps, "step")}: background programs, build output and the like`);
    fill(summary, element("span.outcome.plain", "Folded"), what, element("span.meta", when(now.time_ms)));
    reload();
  };
  update(first);
  const content = () => {
    const list = element("ol.panel.rows");
    const pager = new Pager(MOMENTS_A_PAGE, place.pageInEntry(key), () => reload());
    const fetch = () => review.api.page(`${review.route}/timeline`, { folded_from: folded.from, folded_to: folded.to, ...pager.query });
    const draw = (/** @type {{items: Step[], total: number}} */ { items, total }) => {
      showMoments(review, list, items, []);
      pager.show(total);
    };
    const steps = loaded(fetch, draw, list, pager.element);
    reload = steps.load;
    return [steps.element];
  };
  return { element: element("li.moment.folded", place.remember(key, expandable(summary, content, place.wasOpen(key)))), update };
}

/**
 * @param {Review} review
 * @param {import("./types.js").Checkpoint} moment
 * @returns {Row}
 */
function checkpointRow(review, { checkpoint, time_ms: time, at }) {
  const project = review.project ?? "";
  const title = `Undo all since the checkpoint ${checkpoint}`;
  const undo = button("Undo back to here", () => offer({ review, route: `workspaces/${project}`, verb: "undo", body: { since: at }, title }), ".small");
  const changes = link(`#/projects/${project}?${new URLSearchParams({ tab: "files", since: checkpoint })}`, "What has changed since");
  const summary = element("summary", element("span.outcome", "Checkpoint"), name("strong", checkpoint), element("span.meta", when(time)));
  const key = `checkpoint ${checkpoint}`;
  const details = expandable(summary, () => [element("div.actions", undo, changes)], place.wasOpen(key));
  return { element: element("li.moment.checkpoint", place.remember(key, details)) };
}

/**
 * @param {Review} review
 * @param {import("./types.js").OthersEdit} moment
 * @returns {Row}
 */
function othersRow(review, { edited_by_others: paths, path_count: total, time_ms: time }) {
  const names = paths.map((path) => fromProject(path, review.root));
  const summary = element("summary", element("span.outcome.plain", "Not an agent"), name("code.brief", names.join(", ")), element("span.meta", `before ${when(time)}`));
  const content = () => [
    element("p", "You or another program changed this between two steps. No step's diff has that edit."),
    ...names.map((it) => name("code", it)),
    total > names.length && element("p.meta", `and ${(total - names.length).toLocaleString("en")} more`),
  ];
  return { element: element("li.moment.others", expandable(summary, content)) };
}
