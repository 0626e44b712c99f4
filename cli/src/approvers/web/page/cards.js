// @ts-check
// The requests that wait: their cards, countdowns and keys.

import { serverNow } from "./api.js";
import { complain, element, fill, find, findInput, isResting, rest, shortcut } from "./dom.js";
import { longList, particulars } from "./request.js";

/** @typedef {import("./api.js").Api} Api */
/** @typedef {import("./types.js").Approval} Approval */
/** @typedef {import("./types.js").Choice} Choice */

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
    rest(find("#approvals"));
    showCount();
  }
}

/** @returns {void} */
function showCount() {
  for (const badge of document.querySelectorAll(".count")) badge.textContent = shown.size ? String(shown.size) : "";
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
  fill(find(".description", card), request.description);
  find("header", card).after(...particulars(request));
  const { session, always } = request.covers;
  explainChoice(card, "session", "Until the session ends", session);
  explainChoice(card, "always", "From now on", always);
  return card;
}

/**
 * @param {HTMLElement} card
 * @param {Choice} choice
 * @param {string} duration
 * @param {string[]} allowed
 * @returns {void}
 */
function explainChoice(card, choice, duration, allowed) {
  const sentence = (/** @type {string} */ what) => element("p", `${duration}, allows ${what}.`);
  const caption = longList("div.covers", allowed, sentence, "rule");
  const button = find(`[data-choice=${choice}]`, card);
  button.after(caption);
  button.setAttribute("aria-description", caption.textContent ?? "");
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
      complain(find(".problem", card), error);
      card.classList.remove("sending");
    }
  };
  for (const button of /** @type {NodeListOf<HTMLButtonElement>} */ (card.querySelectorAll("[data-choice]"))) {
    const choice = /** @type {Choice} */ (button.dataset.choice);
    button.disabled = !request.choices.includes(choice);
    button.addEventListener("click", () => answer(choice));
  }
  card.addEventListener("keydown", (event) => {
    if (event.target === reason && event.key === "Enter" && !event.isComposing) answer("deny");
    // Somebody who tabs towards the reason and lands elsewhere must not approve by typing it.
    const choice = CHOICE_KEYS[event.target === card ? shortcut(event) : ""];
    if (request.choices.includes(choice) && !event.repeat) answer(choice);
  });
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
  if (!step || find("#approvals").hidden) return;
  const cards = [...shown.values()].map(({ card }) => card);
  const current = cards.findIndex((card) => card.contains(document.activeElement));
  cards[current < 0 ? 0 : current + step]?.focus();
});
