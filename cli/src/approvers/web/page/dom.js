// @ts-check
// Putting other people's text on the page as text.

/** Control, invisible and direction-changing characters. A joiner is part of many emoji. */
const HIDDEN = /((?![\n\t\u200d])[\p{Cc}\p{Cf}\p{Zl}\p{Zp}])/u;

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
 * Sets an element's text, with the characters that would not show spelled out.
 * @param {HTMLElement} target
 * @param {string} text
 * @returns {HTMLElement}
 */
export function setText(target, text) {
  target.replaceChildren();
  text.split(HIDDEN).forEach((part, index) => {
    target.append(index % 2 ? element("span", spell(part), "hidden-character") : part);
  });
  return target;
}

/**
 * @param {string} tag
 * @param {string} text
 * @param {string} className
 * @returns {HTMLElement}
 */
export function element(tag, text = "", className = "") {
  return setText(Object.assign(document.createElement(tag), { className }), text);
}

/**
 * @param {string} character
 * @returns {string}
 */
function spell(character) {
  const code = character.codePointAt(0) ?? 0;
  return code < 0x80 ? `\\x${code.toString(16).padStart(2, "0")}` : `\\u{${code.toString(16)}}`;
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
