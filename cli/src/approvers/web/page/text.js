// @ts-check
// Putting other people's text on the page as text.

/** Control, invisible and direction-changing characters. Emoji and Persian need their joiners. */
const HIDDEN = /((?![\n\t\u200d]|\u200c\p{sc=Arabic})[\p{Cc}\p{Cf}\p{Zl}\p{Zp}])/u;
const RIGHT_TO_LEFT = String.raw`[\u0590-\u08ff\ufb1d-\ufdff\ufe70-\ufefc\u{10800}-\u{10fff}\u{1e800}-\u{1efff}]`;
const WORD = run("");
const PHRASE = run(" ");
const QUOTED = /('[^']*'|"[^"]*")/;

/**
 * @param {string} spaces
 * @returns {RegExp} Right-to-left letters, with the digits and punctuation among them.
 */
function run(spaces) {
  const between = String.raw`[${spaces}_.,\u200c\u200d\-]{1,3}(?=${RIGHT_TO_LEFT})`;
  return new RegExp(String.raw`(${RIGHT_TO_LEFT}(?:${RIGHT_TO_LEFT}|[\p{M}\d]|${between})*)`, "u");
}

/**
 * Adds text with the characters that would not show spelled out. Hebrew and Arabic are isolated:
 * they read in their own direction, and cannot reorder the words or folders around them.
 * @param {Element} target
 * @param {string} text
 * @param {RegExp} isolated
 * @returns {void}
 */
export function appendText(target, text, isolated = PHRASE) {
  /** @type {(tag: string, textContent: string, more: object) => HTMLElement} */
  const make = (tag, textContent, more) => Object.assign(document.createElement(tag), { textContent }, more);
  text.split(HIDDEN).forEach((part, index) => {
    if (index % 2) return target.append(make("span", spell(part), { className: "hidden-character" }));
    part.split(isolated).forEach((piece, index) => {
      if (piece) target.append(index % 2 ? make("bdi", piece, { dir: "rtl" }) : piece);
    });
  });
}

/**
 * The same for shell text, where a space outside quotes parts two arguments.
 * @param {Element} target
 * @param {string} text
 * @returns {void}
 */
export function appendCommand(target, text) {
  text.split(QUOTED).forEach((part, index) => appendText(target, part, index % 2 ? PHRASE : WORD));
}

/**
 * @param {string} character
 * @returns {string}
 */
function spell(character) {
  const code = character.codePointAt(0) ?? 0;
  return code < 0x80 ? `\\x${code.toString(16).padStart(2, "0")}` : `\\u{${code.toString(16)}}`;
}
