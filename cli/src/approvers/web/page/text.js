// @ts-check
// Putting other people's text on the page as text.

/** Emoji and many scripts need their joiners and selectors, which follow a letter of their own. */
const SHAPING = String.raw`(?<=[^\0-\x7f\p{Z}])[\u200c\u200d\ufe00-\ufe0f]|\ufe0f\u20e3`;
/** Control, invisible and direction-changing characters, and those that only look like a space. */
const HIDDEN = new RegExp(String.raw`((?![\n\t ]|${SHAPING})[\p{Cc}\p{Cf}\p{Z}\p{DI}\u2800])`, "u");
/** White space that a browser would drop or merge, or that a reader would miss. */
const ODD_SPACE = /([\n\t]|^ | (?=[ ,]|\.?$)|(?<= ) )/;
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
  text.split(HIDDEN).forEach((part, index) => {
    if (index % 2) return target.append(spelled(part));
    part.split(isolated).forEach((piece, index) => {
      if (piece) target.append(index % 2 ? Object.assign(document.createElement("bdi"), { textContent: piece, dir: "rtl" }) : piece);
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
 * The same for a name, or a sentence with names: two that differ must not look the same.
 * @param {Element} target
 * @param {string} text
 * @returns {void}
 */
export function appendName(target, text) {
  text.split(ODD_SPACE).forEach((part, index) => {
    if (index % 2) target.append(spelled(part));
    else appendText(target, part);
  });
}

/**
 * @param {string} character
 * @returns {HTMLElement}
 */
function spelled(character) {
  const code = character.codePointAt(0) ?? 0;
  const escape = code < 0x80 ? `\\x${code.toString(16).padStart(2, "0")}` : `\\u{${code.toString(16)}}`;
  const textContent = { "\n": "\\n", "\t": "\\t" }[character] ?? escape;
  return Object.assign(document.createElement("span"), { textContent, className: "hidden-character" });
}
