// @ts-check
// Changes in a few words: how many of each kind, and how many lines.

import { element } from "./dom.js";

/** @typedef {import("./types.js").Counts} Counts */

/** @type {[kind: import("./types.js").Kind, label: string, tone: string][]} Deletions first. */
export const KINDS = [
  ["deleted", "deleted", "bad"],
  ["changed", "changed", "warn"],
  ["moved", "moved", "plain"],
  ["mode", "new mode", "plain"],
  ["created", "created", "good"],
];

/**
 * @param {Counts} counts
 * @returns {HTMLElement}
 */
export function tally(counts) {
  const parts = KINDS.filter(([kind]) => counts[kind]).map(([kind, label, tone]) =>
    element(`span.${tone}`, `${counts[kind].toLocaleString("en")} ${label}`),
  );
  const git = counts.repositories > 0 && element("span.plain", "git state");
  const external = counts.external > 0 && element("span.warn", "a remote or a database");
  return element("span.tally", ...parts, git, external, counts.unsaved > 0 && element("span.tag.bad", `${counts.unsaved.toLocaleString("en")} not saved`));
}

/**
 * @param {?import("./types.js").Lines} [lines]
 * @returns {HTMLElement | false}
 */
export function lineCounts(lines) {
  if (!lines || lines.added + lines.removed === 0) return false;
  const added = element("span.good", `+${lines.added.toLocaleString("en")}`);
  return element("span.lines", added, " ", element("span.bad", `−${lines.removed.toLocaleString("en")}`));
}

/**
 * @param {{undone: boolean, partly_undone: boolean}} subject
 * @returns {HTMLElement | false}
 */
export function undoneTag({ undone, partly_undone: isPartly }) {
  return (undone || isPartly) && element("span.tag.plain", undone ? "Undone" : "Partly undone");
}
