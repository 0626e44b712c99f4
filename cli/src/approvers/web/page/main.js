// @ts-check
// Signing in, and staying connected.

import { Api, Refusal } from "./api.js";
import * as cards from "./cards.js";
import { find, findInput } from "./dom.js";
import * as keys from "./key.js";
import * as views from "./views.js";

const FIRST_PAUSE_MS = 500;
const LONGEST_PAUSE_MS = 5000;

/** @type {?Api} Null while signed out. */
let current = null;
let connection = new AbortController();

/**
 * @param {string} key
 * @returns {void}
 */
function signIn(key) {
  const api = new Api(key);
  use(api);
  showTrouble("Connecting…", "");
  stayConnected(api, key);
}

/**
 * @param {string} problem
 * @returns {void}
 */
function signOut(problem) {
  use(null);
  find("#sign-in-problem").textContent = problem;
  find("#key").focus();
}

/**
 * @param {?Api} api
 * @returns {void}
 */
function use(api) {
  current = api;
  connection.abort();
  cards.remove(() => true);
  views.use(api);
  find("#sign-in").hidden = Boolean(api);
  for (const part of ["nav", "#connection", "#sign-out", "#trouble"]) find(part).hidden = !api;
}

/**
 * @param {Api} api
 * @param {string} key
 * @returns {Promise<void>}
 */
async function stayConnected(api, key) {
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
          views.reconnected();
          pauseMs = FIRST_PAUSE_MS;
        }
        dispatchEvent(new Event("stale"));
      });
    } catch (error) {
      if (error instanceof Refusal) cause = error.message;
      if (current === api && error instanceof Refusal && error.status === 401) {
        keys.drop(key);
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

/** @returns {boolean} */
function signInByLink() {
  const key = keys.takeFromLink();
  if (!key) return false;
  keys.store(key, false);
  signIn(key);
  return true;
}

find("#sign-in").addEventListener("submit", (event) => {
  event.preventDefault();
  const field = findInput("#key");
  keys.store(field.value.trim(), findInput("#remember").checked);
  signIn(field.value.trim());
  field.value = "";
});
find("#sign-out").addEventListener("click", () => {
  keys.dropEverywhere();
  signOut("");
});
keys.onDropped(() => signOut(""));
addEventListener("hashchange", signInByLink);
// A phone that has changed networks may hold a connection that is dead.
addEventListener("online", () => connection.abort());

if (!signInByLink()) {
  const key = keys.stored();
  if (key) signIn(key);
  else signOut("");
}
