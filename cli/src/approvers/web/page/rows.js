// @ts-check
// Lists whose rows change in place. A row that was built anew would lose its height while its diffs
// load again, and the page would jump.

import { complain, element, fill, reconcile } from "./dom.js";
import { filling } from "./place.js";

/**
 * @template T
 * @typedef {{element: HTMLElement, update?: (item: T) => void}} Row
 */

/** @type {WeakMap<Element, {row: Row<any>, shown: string}>} */
const built = new WeakMap();

/**
 * @template T
 * @param {HTMLElement} list
 * @param {T[]} items
 * @param {(item: T) => string} keyOf
 * @param {(item: T) => Row<T>} build
 * @returns {boolean} Whether anything moved.
 */
export function showRows(list, items, keyOf, build) {
  const moved = reconcile(list, items, keyOf, (item) => {
    const row = build(item);
    built.set(row.element, { row, shown: JSON.stringify(item) });
    return row.element;
  });
  for (const [index, item] of items.entries()) {
    const known = built.get(list.children[index]);
    const now = JSON.stringify(item);
    if (!known || known.shown === now) continue;
    known.shown = now;
    known.row.update?.(item);
  }
  return moved;
}

/**
 * A part of the page that fetches its own content, and does so again when the history changes.
 * @template T
 * @param {() => Promise<T>} fetch
 * @param {(reply: T) => void} draw Not called for a reply that is late, or the same as the last.
 * @param {...import("./dom.js").Child} children
 * @returns {{element: HTMLElement, load: () => Promise<void>}}
 */
export function loaded(fetch, draw, ...children) {
  const problem = Object.assign(element("p.problem"), { role: "alert" });
  const waiting = element("p.meta", "Loading…");
  const holder = element("div.loaded", problem, waiting, ...children);
  let latest = 0;
  let shown = "";
  const fetchAndDraw = async () => {
    const own = ++latest;
    try {
      const reply = await fetch();
      if (own !== latest) return;
      fill(problem).classList.remove("unreachable");
      const now = JSON.stringify(reply);
      if (now !== shown) draw(reply);
      shown = now;
    } catch (error) {
      if (own === latest) complain(problem, error);
    }
    waiting.remove();
  };
  const load = () => filling(fetchAndDraw);
  holder.addEventListener("outdated", load);
  load();
  return { element: holder, load };
}

/**
 * Reads anew every list and diff that has been opened.
 * @returns {void}
 */
export function reloadOpened() {
  for (const part of document.querySelectorAll(".loaded")) part.dispatchEvent(new Event("outdated"));
}
