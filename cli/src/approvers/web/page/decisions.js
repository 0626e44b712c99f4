// @ts-check
// The list of recent decisions.

import { explain, serverNow } from "./api.js";
import { element, find, isResting } from "./dom.js";

/** @typedef {import("./api.js").Api} Api */
/** @typedef {import("./api.js").Approval} Approval */
/** @typedef {import("./api.js").Decision} Decision */

const MOST_SHOWN = 20;
const APPROVED = { once: "Allowed once", session: "Allowed for session", always: "Allowed always" };
const OTHERWISE = { denied: "Denied", timeout: "No answer", withdrawn: "Withdrawn" };

/**
 * What this page allowed late. The server lists no such request if it expired before its start.
 * @type {Map<string, Decision>}
 */
const allowedLate = new Map();

/**
 * @param {Api} api
 * @param {Decision[]} decisions Newest first.
 * @param {Approval[]} expired The requests that can be approved late.
 * @returns {void}
 */
export function show(api, decisions, expired) {
  const list = find("#decisions");
  const known = [...expired.map(unanswered), ...decisions, ...allowedLate.values()];
  const all = [...new Map(known.map((decision) => [decision.approval_id, decision])).values()];
  all.sort((a, b) => b.resolved_at_ms - a.resolved_at_ms);
  const rows = all.slice(0, MOST_SHOWN).map((decision) => {
    const isLate = expired.some((request) => request.approval_id === decision.approval_id);
    // A row that has not changed stays, and with it the keyboard's focus.
    const key = `${decision.approval_id} ${decision.outcome} ${isLate}`;
    const row = [...list.children].find((row) => row.id === key);
    return row ?? Object.assign(build(api, decision, isLate), { id: key });
  });
  for (const row of [...list.children]) if (!rows.includes(row)) row.remove();
  rows.forEach((row, index) => {
    if (list.children[index] !== row) list.insertBefore(row, list.children[index] ?? null);
  });
  find("#recent").hidden = rows.length === 0;
}

/** @returns {void} */
export function clear() {
  allowedLate.clear();
  find("#decisions").replaceChildren();
  find("#recent").hidden = true;
}

/**
 * @param {Approval} request
 * @returns {Decision}
 */
function unanswered({ approval_id, command, created_at_ms: resolved_at_ms }) {
  const silence = { by: null, reason: null };
  return { approval_id, command, resolved_at_ms, outcome: "timeout", choice: "deny", ...silence };
}

/**
 * @param {Api} api
 * @param {Decision} decision
 * @param {boolean} isLate
 * @returns {HTMLElement}
 */
function build(api, decision, isLate) {
  const { outcome, choice } = decision;
  const label = outcome !== "approved" ? OTHERWISE[outcome] : choice !== "deny" && APPROVED[choice];
  const when = new Date(decision.resolved_at_ms - serverNow() + Date.now());
  const time = when.toLocaleTimeString([], { timeStyle: "short" });
  const row = element("li");
  row.append(
    element("span", label || "", `outcome ${outcome}`),
    element("code", decision.command),
    element("span", [decision.by, time].filter(Boolean).join(" · "), "meta"),
  );
  if (decision.reason) row.append(element("p", `“${decision.reason}”`, "more"));
  if (allowedLate.has(decision.approval_id)) {
    row.append(element("p", "For the next identical try.", "more"));
  } else if (isLate) {
    row.append(lateButton(api, decision));
  }
  return row;
}

/**
 * @param {Api} api
 * @param {Decision} decision
 * @returns {HTMLElement}
 */
function lateButton(api, decision) {
  const button = element("button", "Allow the next try", "more");
  button.addEventListener("click", async () => {
    if (isResting(button)) return;
    try {
      await api.resolve(decision.approval_id, "once");
      /** @type {Decision} */
      const allowed = { ...decision, outcome: "approved", choice: "once", by: "http" };
      allowedLate.set(decision.approval_id, allowed);
      button.parentElement?.replaceWith(build(api, allowed, false));
    } catch (error) {
      button.parentElement?.querySelector(".problem")?.remove();
      button.after(element("p", explain(error), "more problem"));
    }
  });
  return button;
}
