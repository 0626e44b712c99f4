// @ts-check
// All that is known of a request, for a card and for a row of the history. What is too long for a
// first look is folded, and the fold says how much it holds.

import { button, command, element, name } from "./dom.js";
import { appendCommand } from "./text.js";
import { count } from "./words.js";

/** @typedef {import("./types.js").Particulars} Particulars */

const FIRST_CHARACTERS = 600;
const FIRST_LINES = 10;
const FIRST_ITEMS = 5;
const REDACTED_NOTE = "[REDACTED] stands for what looks like a secret. While a request waits, hermes-shim pending shows it whole.";

/**
 * @param {Particulars} request
 * @param {import("./dom.js").Child} session Stands for the session.
 * @returns {HTMLElement[]}
 */
export function particulars(request, session = request.run_id) {
  const { findings, damage, script } = request;
  const targets = findings.flatMap((finding) => finding.targets);
  const flagged = findings.map((it) => it.command).filter((it) => !standsFor(it, request.command));
  /** @type {(text: string) => HTMLElement} */
  const code = (text) => name("code", text);
  /** @type {(text: string) => HTMLElement} */
  const prose = (text) => element("span", text);
  const facts = element(
    "dl.facts",
    ...fact("Flagged", flagged, (text) => longCommand("code", text), "command"),
    ...targetsFact(targets, request.targets_left_out ?? 0),
    ...fact("At", findings.map((finding) => finding.place ?? ""), code, "place"),
    ...fact("Hidden", [targets, request.command, request.cwd].flat().some(isRedacted) ? [REDACTED_NOTE] : [], prose),
    ...fact("In script", script ? [script] : [], (text) => longCommand("pre.script", text)),
    ...fact("Directory", [request.cwd], code),
    ...fact("Started by", [request.chain.map((link) => link.name).join(" → ")], prose),
    ...fact("Rule", findings.map((finding) => finding.rule), code, "rule"),
    ...fact("Safer", findings.map((finding) => finding.alternative), prose, "hint"),
    ...fact("Request", [request.approval_id], (id) => element("span", `${id} in session `, session)),
  );
  const losses = element("ul", ...damage.summary.map((line) => name("li", line)));
  const stakes = damage.summary.length ? [element("div.damage", element("strong", "At stake"), losses)] : [];
  return [longCommand("pre.command", request.command), ...stakes, facts];
}

/**
 * @param {string} text
 * @returns {boolean}
 */
function isRedacted(text) {
  return text.includes("[REDACTED]");
}

/**
 * @param {string[]} targets
 * @param {number} leftOut How many more there were than the log keeps.
 * @returns {HTMLElement[]}
 */
function targetsFact(targets, leftOut) {
  // Two names may be the same only in what is left of them.
  const distinct = [...new Set(targets.filter((it) => !isRedacted(it))), ...targets.filter(isRedacted)];
  if (!distinct.length) return [];
  const list = longList("div.targets", distinct, (text) => name("code", text), "target");
  const total = count(distinct.length + leftOut, "target");
  const note = leftOut > 0 && element("span.left-out", `${total} in all. The log keeps ${distinct.length} of them.`);
  return [element("dt", "Acts on"), element("dd", note, list)];
}

/**
 * @param {string} flagged A finding's command, which may end in a note that it is cut.
 * @param {string} whole
 * @returns {boolean}
 */
function standsFor(flagged, whole) {
  const kept = flagged.match(/^(.*)… \[\d+ more \w+ left out\]$/s)?.[1];
  return kept ? whole.startsWith(kept) : flagged === whole;
}

/**
 * @param {string} label
 * @param {string[]} values
 * @param {(value: string) => HTMLElement} build
 * @param {string} noun
 * @returns {HTMLElement[]}
 */
function fact(label, values, build, noun = "") {
  const distinct = [...new Set(values.filter(Boolean))];
  return distinct.length ? [element("dt", label), longList("dd", distinct, build, noun)] : [];
}

/**
 * @param {string} kind
 * @param {string[]} values
 * @param {(value: string) => HTMLElement} build
 * @param {string} noun
 * @returns {HTMLElement}
 */
export function longList(kind, values, build, noun) {
  const list = element(kind, ...values.slice(0, FIRST_ITEMS).map(build));
  const rest = values.slice(FIRST_ITEMS);
  if (rest.length) fold(list, count(rest.length, `more ${noun}`), () => rest.forEach((it) => list.append(build(it))));
  return list;
}

/**
 * @param {string} kind
 * @param {string} text
 * @returns {HTMLElement}
 */
export function longCommand(kind, text) {
  const lines = text.slice(0, FIRST_CHARACTERS).split("\n").slice(0, FIRST_LINES);
  // Half of a surrogate pair would show as another character.
  const first = lines.join("\n").replace(/[\ud800-\udbff]$/, "");
  const shown = command(kind, first);
  const rest = text.slice(first.length).trimEnd();
  const unfold = () => {
    shown.replaceChildren();
    appendCommand(shown, text);
  };
  if (rest) fold(shown, count([...rest].length, "more character"), unfold);
  return shown;
}

/**
 * @param {HTMLElement} holder
 * @param {string} amount
 * @param {() => void} unfold
 * @returns {void}
 */
function fold(holder, amount, unfold) {
  const open = (/** @type {HTMLElement} */ pressed) => {
    pressed.remove();
    unfold();
    holder.classList.add("unfolded");
    holder.tabIndex = 0;
    holder.focus({ preventScroll: true });
  };
  holder.append(button(`Show ${amount}`, open, ".fold"));
}
