// @ts-check
// A unified diff as a table, with line numbers and the changed part of a line marked.

import { button, element } from "./dom.js";
import { count } from "./words.js";

/**
 * @typedef {object} Line
 * @property {"hunk" | "same" | "added" | "removed" | "remark"} kind
 * @property {string} text
 * @property {number} [before] Its number in the old file.
 * @property {number} [after]
 * @property {string} [rival] The line that it replaces, or that replaces it.
 */

const LINES_AT_ONCE = 300;
const LONGEST_LINE = 2000;
const CONTEXT = 80;
/** @type {Record<string, Line["kind"]>} */
const KINDS = { "+": "added", "-": "removed", " ": "same" };
/** @type {Partial<Record<Line["kind"], string>>} */
const SIGNS = { added: "+", removed: "−" };

/**
 * @param {import("./types.js").Diff} diff
 * @returns {HTMLElement}
 */
export function show({ hunks, note }) {
  if (!hunks) return element("p.meta.sentence", note);
  const lines = parse(hunks);
  pair(lines);
  return table(lines);
}

/**
 * @param {import("./types.js").Diff} diff Against nothing, so that it has a file's whole text.
 * @returns {HTMLElement}
 */
export function showWhole({ hunks, note }) {
  if (!hunks) return element("p.meta.sentence", note);
  const lines = parse(hunks).filter((line) => line.kind === "added");
  return table(lines.map((line) => ({ ...line, kind: "same" })));
}

/**
 * @param {Line[]} lines
 * @returns {HTMLElement}
 */
function table(lines) {
  const body = element("tbody");
  const more = button("", () => showMore(), ".more");
  const showMore = () => {
    const shown = body.childElementCount;
    body.append(...lines.slice(shown, shown + LINES_AT_ONCE).map(row));
    const left = lines.length - body.childElementCount;
    more.hidden = left === 0;
    more.textContent = `Show more: ${count(left, "line")} left`;
  };
  showMore();
  return element("div", element("table.diff", body), more);
}

/**
 * @param {string} unified
 * @returns {Line[]} What stands before the first hunk is dropped.
 */
function parse(unified) {
  /** @type {Line[]} */
  const lines = [];
  let [before, after] = [0, 0];
  for (const text of unified.replace(/\n$/, "").split("\n")) {
    const hunk = text.match(/^@@ -(\d+)(?:,\d+)? \+(\d+)/);
    if (hunk) {
      [before, after] = [Number(hunk[1]), Number(hunk[2])];
      lines.push({ kind: "hunk", text });
    } else if (lines.length) {
      const kind = KINDS[text[0]] ?? "remark";
      const inOld = kind === "same" || kind === "removed";
      const inNew = kind === "same" || kind === "added";
      lines.push({ kind, text: text.slice(1), before: inOld ? before++ : undefined, after: inNew ? after++ : undefined });
    }
  }
  // Where every line ends as on Windows, that is no news.
  const content = lines.filter((line) => line.before || line.after);
  if (content.slice(0, -1).every((line) => line.text.endsWith("\r")) && content.length > 2) {
    for (const line of content) line.text = line.text.replace(/\r$/, "");
  }
  return lines;
}

/**
 * Pairs the lines where as many are added as were removed.
 * @param {Line[]} lines
 * @returns {void}
 */
function pair(lines) {
  for (let start = 0; start < lines.length; start++) {
    let middle = start;
    while (lines[middle]?.kind === "removed") middle++;
    let end = middle;
    while (lines[end]?.kind === "added") end++;
    const size = middle - start;
    for (let at = start; end - middle === size && at < middle; at++) {
      [lines[at].rival, lines[at + size].rival] = [lines[at + size].text, lines[at].text];
    }
    start = Math.max(start, end - 1);
  }
}

/**
 * @param {Line} line
 * @returns {HTMLElement}
 */
function row({ kind, text, before, after, rival }) {
  const start = startOfInterest(text, rival);
  const end = start + LONGEST_LINE;
  const omitted = (/** @type {number} */ length) => length > 0 && element("span.tag.warn", count(length, "more character"));
  const shown = text.slice(start, end);
  const parts = rival === undefined ? [shown] : marked(shown, rival.slice(start, end + rival.length - text.length));
  const numbers = [before, after].map((number) => element("td.number", String(number ?? "")));
  return element(`tr.${kind}`, ...numbers, element("td.sign", SIGNS[kind]), element("td.code", omitted(start), ...parts, omitted(text.length - end)));
}

/**
 * @param {string} text
 * @param {string} [rival]
 * @returns {number} From where a line is shown: a long one, from shortly before its change.
 */
function startOfInterest(text, rival) {
  if (rival === undefined || Math.max(text.length, rival.length) <= LONGEST_LINE) return 0;
  let common = 0;
  while (common < text.length && text[common] === rival[common]) common++;
  return Math.max(0, common - CONTEXT);
}

/**
 * @param {string} text
 * @param {string} rival
 * @returns {(string | HTMLElement)[]} With a mark on the words between their common start and end.
 */
function marked(text, rival) {
  const [own, other] = [text, rival].map((it) => it.match(/[\p{L}\p{M}\p{N}_]+|[^]/gu) ?? []);
  const shorter = Math.min(own.length, other.length);
  let [start, end] = [0, 0];
  while (start < shorter && own[start] === other[start]) start++;
  while (start + end < shorter && own.at(-1 - end) === other.at(-1 - end)) end++;
  const [head, middle, tail] = [own.slice(0, start), own.slice(start, own.length - end), own.slice(own.length - end)].map((it) => it.join(""));
  return (head + tail).trim() ? [head, element("mark", middle), tail] : [text];
}
