// @ts-check
// The list of sessions.

import { brief } from "./decision.js";
import { element, find, link, reconcile } from "./dom.js";
import { tally } from "./files.js";
import { Pager } from "./pager.js";
import { count, dotted, when } from "./words.js";

/** @typedef {import("./types.js").Run} Run */

const pager = new Pager(30, () => dispatchEvent(new Event("stale")));
find("#sessions").append(pager.element);

/** @type {import("./types.js").View["refresh"]} */
export async function refresh(api) {
  const { items, total } = await api.page("runs", { ended: true, newest: true, saved: true, ...pager.query });
  reconcile(find("#runs"), items, (run) => JSON.stringify(run), build);
  pager.show(total);
  find("#runs").hidden = total === 0;
  find("#no-runs").hidden = total > 0;
}

/** @returns {void} */
export function clear() {
  find("#runs").replaceChildren();
}

/**
 * @param {Run} run
 * @returns {HTMLElement}
 */
export function state(run) {
  if (run.pending) return element("span.outcome.warn", `${count(run.pending, "request")} waiting`);
  if (run.running) return element("span.outcome.good", "Running");
  return element("span.outcome.plain", run.status ? `Ended with ${run.status}` : "Ended");
}

/**
 * @param {Run} run
 * @returns {string}
 */
export function circumstances(run) {
  return dotted(run.workspace ?? "No project", when(run.started_at_ms), run.yolo && "YOLO");
}

/**
 * @param {Run} run
 * @returns {HTMLElement}
 */
function build(run) {
  const changed = run.saved?.steps ? tally(run.saved.counts) : element("span.meta", "No changes recorded");
  const parts = [brief(run.command), state(run), element("span.meta", circumstances(run)), changed];
  return element("li.run", link(`#/sessions/${run.run_id}`, ...parts));
}
