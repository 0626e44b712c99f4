// @ts-check
// Signing in, and staying connected.

import { Api, Refusal } from "./api.js";
import * as cards from "./cards.js";
import * as decisions from "./decisions.js";
import { find, findInput } from "./dom.js";

const STORED_KEY = "hermes-shim-api-key";
const FIRST_PAUSE_MS = 500;
const LONGEST_PAUSE_MS = 5000;
const REFRESH_MS = 5000;
/** Events come in bursts, and one refresh serves them all. */
const REFRESH_DELAY_MS = 100;

/** @type {?Api} Null while signed out. */
let current = null;
let connection = new AbortController();
let refreshTimer = 0;

/**
 * @param {string} key
 * @param {Storage} storage
 * @returns {void}
 */
function signIn(key, storage) {
  leave();
  storage.setItem(STORED_KEY, key);
  current = new Api(key);
  showSignedIn(true);
  showTrouble("Connecting…", "");
  stayConnected(current);
}

/**
 * @param {string} problem
 * @returns {void}
 */
function signOut(problem) {
  leave();
  for (const storage of [sessionStorage, localStorage]) storage.removeItem(STORED_KEY);
  showSignedIn(false);
  find("#sign-in-problem").textContent = problem;
  find("#key").focus();
}

/** @returns {void} */
function leave() {
  decisions.clear();
  current = null;
  connection.abort();
  cards.remove(() => true);
}

/**
 * @param {Api} api
 * @returns {Promise<void>}
 */
async function stayConnected(api) {
  let pauseMs = FIRST_PAUSE_MS;
  while (current === api) {
    connection = new AbortController();
    /** @type {Set<string>} */
    const replayed = new Set();
    let cause = "Is hermes-shim serve still running?";
    try {
      await api.follow(connection, (event) => {
        if (event.event === "approval.required") {
          replayed.add(event.approval_id);
          cards.show(api, event);
        } else if (event.event === "approval.resolved") {
          replayed.delete(event.approval_id);
          cards.remove((id) => id === event.approval_id);
        } else {
          cards.remove((id) => !replayed.has(id));
          showConnection("Live", true, "Nothing is waiting", "");
          pauseMs = FIRST_PAUSE_MS;
        }
        refreshIn(REFRESH_DELAY_MS);
      });
    } catch (error) {
      if (error instanceof Refusal) cause = error.message;
      if (current === api && error instanceof Refusal && error.status === 401) {
        signOut("The server does not accept that key. A restart may have made a new one.");
      }
    }
    if (current !== api) return;
    showTrouble("Reconnecting…", cause);
    await new Promise((resume) => setTimeout(resume, pauseMs));
    pauseMs = Math.min(2 * pauseMs, LONGEST_PAUSE_MS);
  }
}

/**
 * @param {number} delayMs
 * @returns {void}
 */
function refreshIn(delayMs) {
  clearTimeout(refreshTimer);
  refreshTimer = setTimeout(refresh, delayMs);
}

/**
 * Fetches what no event tells: sessions, earlier decisions, and what can be approved late.
 * @returns {Promise<void>}
 */
async function refresh() {
  const api = current;
  if (!api) return;
  refreshIn(REFRESH_MS);
  const lists = ["runs", "decisions", "approvals?expired=true"].map((path) => api.list(path));
  // The event stream reports a server that is away.
  const [runs, recent, expired] = await Promise.all(lists).catch(() => []);
  if (!runs || current !== api) return;
  decisions.show(api, recent, expired);
  const sessions = runs.length === 1 ? "1 session is" : `${runs.length} sessions are`;
  find("#empty-detail").textContent = runs.length
    ? `${sessions} guarded. Requests appear here as they come.`
    : "No guarded session is running.";
}

/**
 * @param {boolean} isSignedIn
 * @returns {void}
 */
function showSignedIn(isSignedIn) {
  find("#sign-in").hidden = isSignedIn;
  for (const part of ["#board", "#connection", "#sign-out"]) find(part).hidden = !isSignedIn;
}

/**
 * @param {string} state
 * @param {string} cause
 * @returns {void}
 */
function showTrouble(state, cause) {
  showConnection(state, false, "Not connected", cause);
}

/**
 * @param {string} state
 * @param {boolean} isLive
 * @param {string} heading Stands in place of the cards when there are none.
 * @param {string} detail
 * @returns {void}
 */
function showConnection(state, isLive, heading, detail) {
  find("#connection").textContent = state;
  find("#connection").classList.toggle("live", isLive);
  find("#empty-heading").textContent = heading;
  find("#empty-detail").textContent = detail;
}

/**
 * Takes the key from a link's fragment, which a browser never sends, and clears the address bar.
 * @returns {boolean}
 */
function signInByLink() {
  const key = location.hash.match(/^#key=(.+)/)?.[1];
  if (!key) return false;
  history.replaceState(null, "", location.pathname);
  signIn(key, sessionStorage);
  return true;
}

find("#sign-in").addEventListener("submit", (event) => {
  event.preventDefault();
  const field = findInput("#key");
  signIn(field.value.trim(), findInput("#remember").checked ? localStorage : sessionStorage);
  field.value = "";
});
find("#sign-out").addEventListener("click", () => signOut(""));
addEventListener("hashchange", signInByLink);
// A phone that has changed networks may hold a connection that is dead.
addEventListener("online", () => connection.abort());

if (!signInByLink()) {
  const storage = [sessionStorage, localStorage].find((storage) => storage.getItem(STORED_KEY));
  if (storage) signIn(storage.getItem(STORED_KEY) ?? "", storage);
  else signOut("");
}
