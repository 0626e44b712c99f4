// @ts-check
// The requests that wait: their cards, countdowns and keys.
//
// No letter answers. Whatever somebody types may land anywhere once the page has changed under
// them, so a request is approved only by pressing its button.

import { serverNow } from "./api.js";
import { complain, fill, find, findInput, isResting, name, refuseTyping, rest, shortcut } from "./dom.js";
import { longList, particulars } from "./request.js";

/** @typedef {import("./api.js").Api} Api */
/** @typedef {import("./types.js").Approval} Approval */
/** @typedef {import("./types.js").Choice} Choice */

const URGENT_SECONDS = 10;
const TICK_MS = 250;
/** @type {Record<string, number>} */
const MOVE_KEYS = { j: 1, k: -1 };

/** @type {Map<string, {request: Approval, card: HTMLElement}>} */
const shown = new Map();
/** @type {Set<string>} Answered here. A list that was on its way may still have them. */
const answered = new Set();

/**
 * New cards come at the end, so that no other moves. One that is there keeps its focus and its reason.
 * @param {Api} api
 * @param {Approval[]} waiting
 * @returns {void}
 */
export function update(api, waiting) {
  const ids = new Set(waiting.map((request) => request.approval_id));
  for (const id of answered) if (!ids.has(id)) answered.delete(id);
  for (const id of shown.keys()) if (!ids.has(id)) end(id);
  for (const request of waiting) {
    if (answered.has(request.approval_id)) continue;
    const card = shown.get(request.approval_id)?.card ?? add(api, request);
    showShare(request, card);
  }
}

/** @returns {void} */
export function clear() {
  shown.clear();
  find("#cards").replaceChildren();
  showCount();
}

/**
 * @param {Api} api
 * @param {Approval} request
 * @returns {HTMLElement}
 */
function add(api, request) {
  const card = build(request);
  connect(api, request, card);
  shown.set(request.approval_id, { request, card });
  find("#cards").append(card);
  find("#announcer").textContent = `Approval needed: ${request.description}`;
  showTime(request, card);
  rest(card);
  rest(find("#recent"));
  showCount();
  return card;
}

/**
 * A card stays while its reason is being typed, so that the rest of the sentence has a place to go.
 * @param {string} id
 * @returns {void}
 */
function end(id) {
  const card = shown.get(id)?.card;
  if (!card) return;
  shown.delete(id);
  const isTypedIn = document.activeElement === find(".reason", card);
  if (!isTypedIn || card.classList.contains("sending")) return dismiss(card);
  card.classList.add("ended");
  find(".countdown", card).textContent = "Ended";
  fill(find(".ending", card), "This request no longer waits: its time ran out, it was answered elsewhere, or its command ended.");
  rest(find("#approvals"));
  showCount();
}

/**
 * @param {HTMLElement} card
 * @returns {void}
 */
function dismiss(card) {
  // Both the reply to an answer and the next list say that its request has gone.
  if (!card.isConnected) return;
  // Not to the next card: a key that was meant for this request would reach that one.
  if (card.contains(document.activeElement)) find("#waiting-heading").focus({ preventScroll: true });
  card.remove();
  rest(find("#approvals"));
  showCount();
}

/**
 * @param {Approval} request
 * @param {HTMLElement} card
 * @returns {void}
 */
function showShare({ commands }, card) {
  const text = commands > 1 ? `${commands} identical commands wait. Your answer holds for all of them.` : "";
  const share = find(".share", card);
  if (share.textContent === text) return;
  share.textContent = text;
  rest(find("#approvals"));
}

/** @returns {void} */
function showCount() {
  for (const badge of document.querySelectorAll(".count")) badge.textContent = shown.size ? String(shown.size) : "";
  find("#empty").hidden = find("#cards").childElementCount > 0;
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
  if (request.can_relax) {
    explainChoice(card, "relax", "Until the session ends", ["this, and all else in the project that can be undone"]);
  } else {
    find("[data-choice=relax]", card).remove();
  }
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
  const sentence = (/** @type {string} */ what) => name("p", `${duration}, allows ${what}.`);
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
    if (choice !== "deny" && reason.value.trim()) {
      fill(find(".problem", card), "You have typed a reason for denying. Press Deny, or clear the reason to allow.");
      return;
    }
    card.classList.add("sending");
    try {
      const why = (choice === "deny" && reason.value.trim()) || undefined;
      await api.resolve(request.approval_id, choice, why);
      answered.add(request.approval_id);
      shown.delete(request.approval_id);
      dismiss(card);
      dispatchEvent(new Event("stale"));
    } catch (error) {
      complain(find(".problem", card), error);
      card.classList.remove("sending");
    }
  };
  for (const button of /** @type {NodeListOf<HTMLButtonElement>} */ (card.querySelectorAll("[data-choice]"))) {
    const choice = /** @type {Choice} */ (button.dataset.choice);
    button.addEventListener("click", () => answer(choice));
    refuseTyping(button, reason);
  }
  find(".close", card).addEventListener("click", () => dismiss(card));
  // Also when the request has ended: if its time ran out, this denies the try that may wait by now.
  reason.addEventListener("keydown", (event) => {
    if (event.key === "Enter" && !event.isComposing) answer("deny");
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
  if (!step || find("#approvals").hidden || document.activeElement instanceof HTMLInputElement) return;
  const cards = [...shown.values()].map(({ card }) => card);
  const current = cards.findIndex((card) => card.contains(document.activeElement));
  cards[current < 0 ? 0 : current + step]?.focus();
});
