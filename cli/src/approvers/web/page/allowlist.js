// @ts-check
// What is always allowed, and revoking it.

import { button, complain, element, expandable, fill, find, isResting, name, reconcile, rest } from "./dom.js";
import { longCommand } from "./request.js";

/** @typedef {import("./api.js").Api} Api */
/** @typedef {import("./types.js").Entry} Entry */

/** @type {import("./types.js").View["refresh"]} */
export async function refresh(api) {
  /** @type {Entry[]} */
  const entries = (await api.get("allowlist")).reverse();
  const list = find("#entries");
  if (reconcile(list, entries, (entry) => entry.id, (entry) => build(api, entry))) rest(list);
  list.hidden = entries.length === 0;
  find("#no-entries").hidden = entries.length > 0;
}

/** @returns {void} */
export function clear() {
  for (const part of ["#entries", "#revoked"]) find(part).replaceChildren();
}

/**
 * @param {Api} api
 * @param {Entry} entry
 * @returns {HTMLElement}
 */
function build(api, entry) {
  const problem = Object.assign(element("p.problem"), { role: "alert" });
  const revoke = async (/** @type {HTMLElement} */ pressed) => {
    if (isResting(pressed)) return;
    try {
      await api.send("DELETE", `allowlist/${entry.id}`);
      fill(find("#revoked"), name("span", `Revoked: ${entry.allows}.`)).focus();
      dispatchEvent(new Event("stale"));
    } catch (error) {
      complain(problem, error);
    }
  };
  const words = element(
    "div",
    entry.description && element("h3", entry.description),
    element("p", name("span", `Allows ${entry.allows}.`), entry.broad && element("span.tag.warn", "Broad")),
    expandable(element("summary.meta", "The exact entry"), () => [longCommand("pre.script", entry.entry)]),
    problem,
  );
  return element("li.entry", words, button("Revoke", revoke, ".danger"));
}
