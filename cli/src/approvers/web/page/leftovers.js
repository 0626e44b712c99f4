// @ts-check
// What finished agents have left running, and ending it.

import { command, complain, element, fill, find, isResting, reconcile, refuseTyping, rest } from "./dom.js";
import { announce } from "./undo.js";

/** @typedef {import("./types.js").Process} Process */
/** @typedef {import("./types.js").Review} Review */

const panel = find("#left-running");
const stop = find("#stop");
/** @type {?{review: Review, processes: Process[]}} */
let shown = null;

/**
 * @param {Review} review
 * @param {Process[]} processes
 * @returns {void}
 */
export function show(review, processes) {
  const runIds = (/** @type {Process[]} */ all) => String([...new Set(all.map((it) => it.run_id))]);
  // A tap must not end a session that has only just joined the list.
  if (runIds(processes) !== runIds(shown?.processes ?? [])) rest(panel);
  shown = { review, processes };
  const build = (/** @type {Process} */ it) => element("li", command("code", it.command), element("span.meta", ` · process ${it.pid}`));
  reconcile(find("#processes"), processes, (it) => JSON.stringify(it), build);
  panel.hidden = processes.length === 0;
}

/** @returns {void} */
export function clear() {
  shown = null;
  panel.hidden = true;
  fill(find("#stop-problem"));
}

refuseTyping(stop, find("#review h2"));
stop.addEventListener("click", async () => {
  if (!shown || isResting(stop)) return;
  const { review, processes } = shown;
  stop.toggleAttribute("disabled", true);
  fill(find("#stop-problem"));
  try {
    let survivors = 0;
    for (const runId of new Set(processes.map((it) => it.run_id))) {
      survivors += (await review.api.send("POST", `runs/${runId}/stop`)).left.length;
    }
    announce(survivors ? "Some processes could not be ended, and are still listed." : "All that was left running has ended.");
  } catch (error) {
    complain(find("#stop-problem"), error);
  }
  stop.toggleAttribute("disabled", false);
  dispatchEvent(new Event("stale"));
});
