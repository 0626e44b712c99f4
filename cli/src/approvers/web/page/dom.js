// @ts-check
// Finding and making elements. A string always becomes text.

import { Refusal } from "./api.js";
import { appendCommand, appendName, appendText } from "./text.js";

/** @typedef {Node | string | false | null | undefined} Child What is falsy is left out. */

/**
 * @param {string} selector
 * @param {ParentNode} within
 * @returns {HTMLElement}
 */
export function find(selector, within = document) {
  return /** @type {HTMLElement} */ (within.querySelector(selector));
}

/**
 * @param {string} selector
 * @param {ParentNode} within
 * @returns {HTMLInputElement}
 */
export function findInput(selector, within = document) {
  return /** @type {HTMLInputElement} */ (find(selector, within));
}

/**
 * Replaces all that is in an element.
 * @param {HTMLElement} target
 * @param {...Child} children
 * @returns {HTMLElement}
 */
export function fill(target, ...children) {
  target.replaceChildren();
  for (const child of children) {
    if (typeof child === "string") appendText(target, child);
    else if (child) target.append(child);
  }
  return target;
}

/**
 * @param {string} kind A tag and its classes, such as `p.meta`.
 * @param {...Child} children
 * @returns {HTMLElement}
 */
export function element(kind, ...children) {
  const [tag, ...classes] = kind.split(".");
  const made = document.createElement(tag);
  made.classList.add(...classes);
  return fill(made, ...children);
}

/**
 * @param {string} kind
 * @param {string} text Shell text.
 * @returns {HTMLElement}
 */
export function command(kind, text) {
  const made = element(kind);
  appendCommand(made, text);
  return made;
}

/**
 * @param {string} kind
 * @param {string} text A path or another name, or a sentence with names in it.
 * @returns {HTMLElement}
 */
export function name(kind, text) {
  const made = element(kind);
  appendName(made, text);
  return made;
}

/**
 * @param {string} label
 * @param {(button: HTMLElement) => void} act
 * @param {string} classes Such as `.danger`.
 * @returns {HTMLElement}
 */
export function button(label, act, classes = "") {
  const made = Object.assign(element(`button${classes}`, label), { type: "button" });
  made.addEventListener("click", () => act(made));
  return made;
}

/**
 * @param {string} href
 * @param {...Child} children
 * @returns {HTMLElement}
 */
export function link(href, ...children) {
  return Object.assign(element("a", ...children), { href });
}

/**
 * A row that is filled when it is first opened, so that a long list stays light.
 * @param {HTMLElement} summary
 * @param {() => Child[]} content
 * @param {boolean} open
 * @returns {HTMLDetailsElement}
 */
export function expandable(summary, content, open = false) {
  const details = /** @type {HTMLDetailsElement} */ (element("details", summary));
  const build = () => {
    if (details.open && details.childElementCount === 1) details.append(element("div.inside", ...content()));
  };
  details.addEventListener("toggle", build);
  details.open = open;
  build();
  return details;
}

/**
 * Shows a row for each item. A row whose key is unchanged stays, and with it the keyboard's focus.
 * @template T
 * @param {HTMLElement} list
 * @param {T[]} items
 * @param {(item: T) => string} keyOf
 * @param {(item: T) => HTMLElement} build
 * @returns {boolean} Whether anything moved.
 */
export function reconcile(list, items, keyOf, build) {
  const before = /** @type {HTMLElement[]} */ ([...list.children]);
  const known = new Map(before.map((row) => [row.dataset.key, row]));
  const rows = items.map((item) => {
    const row = known.get(keyOf(item)) ?? build(item);
    row.dataset.key = keyOf(item);
    return row;
  });
  const kept = new Set(rows);
  for (const row of before) if (!kept.has(row)) row.remove();
  rows.forEach((row, index) => {
    if (list.children[index] !== row) list.insertBefore(row, list.children[index] ?? null);
  });
  return before.some((row, index) => rows[index] !== row);
}

/**
 * Says why a call failed. One that did not get through raises the event `unreachable` on the window,
 * so that the page counts as cut off, and the complaint goes when the server answers again.
 * @param {HTMLElement} target
 * @param {unknown} error
 * @returns {HTMLElement}
 */
export function complain(target, error) {
  const isRefusal = error instanceof Refusal;
  target.classList.toggle("unreachable", !isRefusal);
  if (!isRefusal) dispatchEvent(new Event("unreachable"));
  return fill(target, isRefusal ? error.message.replace(/^[a-z]/, (first) => first.toUpperCase()) : "Cannot reach the server. Try again.");
}

/** @returns {void} */
export function forgetUnreachable() {
  for (const complaint of document.querySelectorAll(".unreachable")) complaint.replaceChildren();
}

/**
 * @param {KeyboardEvent} event
 * @returns {string} The key, unless it is meant for a text field or for the browser.
 */
export function shortcut(event) {
  const isTyping = event.target instanceof HTMLInputElement;
  return isTyping || event.ctrlKey || event.metaKey || event.altKey ? "" : event.key;
}

/**
 * A space or Enter presses a button, and every sentence has one. So the first letter that is typed
 * at a button takes the focus away from it.
 * @param {HTMLElement} control
 * @param {HTMLElement} elsewhere
 * @returns {void}
 */
export function refuseTyping(control, elsewhere) {
  control.addEventListener("keydown", (event) => {
    const isLetter = [...event.key].length === 1 && event.key !== " " && !event.ctrlKey && !event.metaKey;
    if (isLetter) elsewhere.focus({ preventScroll: true });
  });
}

const REST_MS = 500;
/** @type {WeakMap<Element, number>} */
const restTimers = new WeakMap();

/**
 * Call when a part of the page has moved. A tap that was aimed at one request must not land on
 * another that has just taken its place, so that part ignores answers for a moment.
 * @param {Element} part
 * @returns {void}
 */
export function rest(part) {
  part.classList.add("resting");
  clearTimeout(restTimers.get(part));
  restTimers.set(part, setTimeout(() => part.classList.remove("resting"), REST_MS));
}

/**
 * @param {Element} control
 * @returns {boolean}
 */
export function isResting(control) {
  return control.closest(".resting") !== null;
}
