// @ts-check
// Signing in, and staying connected.

import { Api, Refusal } from "./api.js";
import * as cards from "./cards.js";
import { find, findInput } from "./dom.js";
import * as keys from "./key.js";
import * as news from "./news.js";
import * as views from "./views.js";

/** How often a tab asks what waits, when it hears no news. */
const ASK_MS = 2000;
const NO_SERVER = "Is hermes-shim serve still running?";

/** @type {?Api} Null while signed out. */
let current = null;
let isLive = false;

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
  news.stop();
  cards.clear();
  views.use(api);
  find("#sign-in").hidden = Boolean(api);
  for (const part of ["nav", "#connection", "#sign-out", "#trouble"]) find(part).hidden = !api;
}

/**
 * "Live" means that the last call got through, by the same way that an answer takes.
 * @param {Api} api
 * @param {string} key
 * @returns {Promise<void>}
 */
async function stayConnected(api, key) {
  let wake = () => {};
  news.listen(api, () => {
    wake();
    dispatchEvent(new Event("stale"));
  });
  while (current === api) {
    // Made first, so that news which comes during the call is not missed.
    const pause = new Promise((resume) => {
      wake = () => resume(null);
      setTimeout(resume, ASK_MS);
    });
    try {
      const waiting = await api.get("approvals");
      if (current !== api) return;
      cards.update(api, waiting);
      news.keepOpen();
      if (!isLive) {
        showConnection("Live", true, "Nothing is waiting", "");
        views.reconnected();
      }
    } catch (error) {
      if (current !== api) return;
      if (error instanceof Refusal && error.status === 401) {
        keys.drop(key);
        return signOut("The server does not accept that key. A restart may have made a new one.");
      }
      showTrouble("Reconnecting…", error instanceof Refusal ? error.message : NO_SERVER);
    }
    await pause;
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
 * @param {boolean} gotThrough
 * @param {string} heading Stands in place of the cards when there are none.
 * @param {string} detail
 * @returns {void}
 */
function showConnection(state, gotThrough, heading, detail) {
  isLive = gotThrough;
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
addEventListener("unreachable", () => isLive && showTrouble("Reconnecting…", NO_SERVER));

if (!signInByLink()) {
  const key = keys.stored();
  if (key) signIn(key);
  else signOut("");
}
