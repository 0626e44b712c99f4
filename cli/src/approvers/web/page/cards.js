// @ts-check
// The requests that wait: their cards, countdowns and keys.

import { explain, serverNow } from "./api.js";
import { element, find, findInput, isResting, rest, setText } from "./dom.js";

/** @typedef {import("./api.js").Api} Api */
/** @typedef {import("./api.js").Approval} Approval */
/** @typedef {import("./api.js").Choice} Choice */

const URGENT_SECONDS = 10;
const TICK_MS = 250;
/** @type {Record<string, Choice>} */
const CHOICE_KEYS = { o: "once", s: "session", a: "always", d: "deny" };
/** @type {Record<string, number>} */
const MOVE_KEYS = { j: 1, k: -1 };

/** @type {Map<string, {request: Approval, card: HTMLElement}>} */
const shown = new Map();

/**
 * Adds a card at the end, so that no other moves. One that is there keeps its focus and its reason.
 * @param {Api} api
 * @param {Approval} request
 * @returns {void}
 */
export function show(api, request) {
  if (shown.has(request.approval_id)) return;
  const card = build(request);
  connect(api, request, card);
  shown.set(request.approval_id, { request, card });
  find("#cards").append(card);
  const command = find(".command", card);
  const isLonger = command.scrollHeight > command.clientHeight;
  find(".longer", card).hidden = !isLonger;
  if (!isLonger) command.removeAttribute("tabindex");
  find("#announcer").textContent = `Approval needed: ${request.description}`;
  showTime(request, card);
  rest(card);
  rest(find("#recent"));
  showCount();
}

/**
 * @param {(id: string) => boolean} isGone
 * @returns {void}
 */
export function remove(isGone) {
  for (const [id, { card }] of shown) {
    if (!isGone(id)) continue;
    // Not to the next card: a key that was meant for this request would answer that one.
    if (card.contains(document.activeElement)) find("#waiting-heading").focus({ preventScroll: true });
    card.remove();
    shown.delete(id);
    rest(find("#board"));
    showCount();
  }
}

/** @returns {void} */
function showCount() {
  find("#count").textContent = shown.size ? String(shown.size) : "";
  find("#empty").hidden = shown.size > 0;
  document.title = shown.size ? `(${shown.size}) Approval needed · hermes-shim` : "hermes-shim";
}

/**
 * @param {Approval} request
 * @returns {HTMLElement}
 */
function build(request) {
  const template = /** @type {HTMLTemplateElement} */ (find("#card"));
  const card = find(".card", document.importNode(template.content, true));
  card.setAttribute("aria-label", request.description);
  setText(find(".description", card), request.description);
  setText(find(".command", card), request.command);
  find(".damage", card).hidden = request.damage.summary.length === 0;
  find(".damage ul", card).append(...request.damage.summary.map((line) => element("li", line)));

  const { findings } = request;
  /** @type {[label: string, tag: string, values: string[]][]} */
  const facts = [
    ["Flagged", "code", findings.map((it) => it.command).filter((it) => it !== request.command)],
    ["Directory", "code", [request.cwd]],
    ["Started by", "span", [request.chain.map((link) => link.name).join(" → ")]],
    ["Rule", "code", findings.map((finding) => finding.rule)],
    ["Safer", "span", findings.map((finding) => finding.alternative)],
    ["Always saves", "code", request.always],
    ["Request", "span", [`${request.approval_id} in session ${request.run_id}`]],
  ];
  for (const [label, tag, values] of facts) {
    const detail = element("dd");
    for (const value of new Set(values.filter(Boolean))) detail.append(element(tag, value));
    if (detail.childElementCount) find(".facts", card).append(element("dt", label), detail);
  }
  return card;
}

/**
 * @param {Api} api
 * @param {Approval} request
 * @param {HTMLElement} card
 * @returns {void}
 */
function connect(api, request, card) {
  const reason = findInput(".reason", card);
  /** @type {(choice: Choice) => Promise<void>} */
  const answer = async (choice) => {
    if (isResting(card) || card.classList.contains("sending")) return;
    card.classList.add("sending");
    try {
      const why = (choice === "deny" && reason.value.trim()) || undefined;
      await api.resolve(request.approval_id, choice, why);
      remove((id) => id === request.approval_id);
    } catch (error) {
      setText(find(".problem", card), explain(error));
      card.classList.remove("sending");
    }
  };
  for (const button of card.querySelectorAll("button")) {
    const choice = /** @type {Choice} */ (button.dataset.choice);
    button.disabled = !request.choices.includes(choice);
    button.addEventListener("click", () => answer(choice));
  }
  card.addEventListener("keydown", (event) => {
    if (event.target === reason && event.key === "Enter" && !event.isComposing) answer("deny");
    const choice = CHOICE_KEYS[shortcut(event)];
    if (request.choices.includes(choice) && !event.repeat) answer(choice);
  });
}

/**
 * @param {KeyboardEvent} event
 * @returns {string} The key, unless it is meant for a text field or for the browser.
 */
function shortcut(event) {
  const isTyping = event.target instanceof HTMLInputElement;
  return isTyping || event.ctrlKey || event.metaKey || event.altKey ? "" : event.key;
}

/**
 * @param {Approval} request
 * @param {HTMLElement} card
 * @returns {void}
 */
function showTime(request, card) {
  const leftMs = Math.max(0, request.expires_at_ms - serverNow());
  const seconds = Math.ceil(leftMs / 1000);
  const clock = `${Math.floor(seconds / 60)}:${String(seconds % 60).padStart(2, "0")}`;
  const share = leftMs / Math.max(1, request.expires_at_ms - request.created_at_ms);
  find(".countdown", card).textContent = `${clock} left`;
  find(".remaining", card).style.transform = `scaleX(${share})`;
  card.classList.toggle("urgent", seconds <= URGENT_SECONDS);
}

setInterval(() => shown.forEach(({ request, card }) => showTime(request, card)), TICK_MS);

document.addEventListener("keydown", (event) => {
  const step = MOVE_KEYS[shortcut(event)];
  if (!step) return;
  const cards = [...shown.values()].map(({ card }) => card);
  const current = cards.findIndex((card) => card.contains(document.activeElement));
  cards[current < 0 ? 0 : current + step]?.focus();
});
