// @ts-check
// The decisions below the cards.

import * as decisionRow from "./decision.js";
import { find, reconcile, rest } from "./dom.js";
import { count } from "./words.js";

/** @typedef {import("./types.js").Approval} Approval */
/** @typedef {import("./types.js").Decision} Decision */

const A_PAGE = 20;
let limit = A_PAGE;

/** @type {import("./types.js").View["refresh"]} */
export async function refresh(api) {
  const [{ items, total }, expired, approved, runs] = await Promise.all([
    api.page("decisions", { limit }),
    /** @type {Promise<Approval[]>} */ (api.get("approvals", { expired: true })),
    /** @type {Promise<Approval[]>} */ (api.get("approvals", { approved: true })),
    /** @type {Promise<{run_id: string}[]>} */ (api.get("runs")),
  ]);
  const running = new Set(runs.map((run) => run.run_id));
  // An answer that falls between the two calls puts a request in both lists.
  const open = new Map([...expired, ...approved].map((request) => [request.approval_id, request]));
  const newestFirst = [...open.values()].sort((a, b) => b.created_at_ms - a.created_at_ms);
  const closed = /** @type {Decision[]} */ (items).filter((it) => !open.has(it.approval_id));
  // What can still be approved or withdrawn comes first, however many decisions are newer.
  const rows = [
    ...newestFirst.map((request) => ({ decision: unanswered(request), expired: request, isRunning: true })),
    ...closed.map((decision) => ({ decision, isRunning: running.has(decision.run_id) })),
  ];
  const list = find("#decisions");
  if (reconcile(list, rows, decisionRow.keyOf, (row) => decisionRow.build(api, row))) rest(list);
  find("#recent").hidden = rows.length === 0;
  find("#older-decisions").hidden = total <= limit;
  find("#empty-detail").textContent = runs.length
    ? `Guarding ${count(runs.length, "session")}. Requests appear here as they come.`
    : "No guarded session is running.";
}

/** @returns {void} */
export function clear() {
  limit = A_PAGE;
  for (const part of ["#decisions", "#answered"]) find(part).replaceChildren();
  find("#recent").hidden = true;
}

/**
 * @param {Approval} request
 * @returns {Decision}
 */
function unanswered(request) {
  const silence = { by: null, reason: null, late: null, resolved_at_ms: request.created_at_ms };
  return { ...request, ...silence, outcome: "timeout", how: "timeout", choice: "deny" };
}

find("#older-decisions").addEventListener("click", () => {
  limit += A_PAGE;
  dispatchEvent(new Event("stale"));
});
