// @ts-check
// Which screen is shown, and keeping it fresh. The event `stale` on the window asks for a refresh.

import * as allowlist from "./allowlist.js";
import { complain, find, forgetUnreachable, rest } from "./dom.js";
import * as history from "./history.js";
import * as place from "./place.js";
import * as review from "./review.js";
import * as sessions from "./sessions.js";

/** @typedef {import("./api.js").Api} Api */
/** @typedef {{path: RegExp, section: string, tab: string, view: import("./types.js").View}} Screen */

/** @type {Screen[]} The last takes any address. */
const SCREENS = [
  { path: /^#\/(?:sessions|projects)\/([\w-]+)$/, section: "#review", tab: "#/sessions", view: review },
  { path: /^#\/sessions$/, section: "#sessions", tab: "#/sessions", view: sessions },
  { path: /^#\/allowed$/, section: "#allowed", tab: "#/allowed", view: allowlist },
  { path: /^/, section: "#approvals", tab: "#/", view: history },
];
const REFRESH_MS = 5000;
/** Events come in bursts, and one refresh serves them all. */
const REFRESH_DELAY_MS = 100;

/** @type {?Api} Null while signed out. */
let current = null;
let timer = 0;
/** One at a time, so that an old reply cannot overwrite a newer one. */
let refreshing = Promise.resolve();

/**
 * @param {?Api} api
 * @returns {void}
 */
export function use(api) {
  current = api;
  show();
}

/** @returns {Screen} */
function screen() {
  return /** @type {Screen} */ (SCREENS.find((it) => it.path.test(place.path())));
}

/** @returns {void} */
function show() {
  const { section, tab } = screen();
  for (const other of SCREENS) find(other.section).hidden = !current || other.section !== section;
  for (const link of document.querySelectorAll("nav a")) {
    link.ariaCurrent = link.getAttribute("href") === tab ? "page" : null;
  }
  find("#trouble").replaceChildren();
  find("#loading").hidden = !current;
  clear();
  // After the refresh that is under way, which may still draw on the screen that was left.
  const entry = window.history.state;
  refreshing = refreshing.then(clear).then(() => place.arrive(entry));
  rest(find(section));
  refreshIn(0);
}

/** @returns {void} */
function clear() {
  for (const { view } of SCREENS) view.clear();
}

/**
 * @param {number} delayMs
 * @returns {void}
 */
function refreshIn(delayMs) {
  clearTimeout(timer);
  timer = setTimeout(() => (refreshing = refreshing.then(refresh)), delayMs);
}

/** @returns {Promise<void>} */
async function refresh() {
  if (!current) return;
  const { path, view } = screen();
  const before = timer;
  const api = current;
  try {
    await place.filling(() => view.refresh(api, place.path().match(path)?.[1] ?? ""));
    find("#trouble").replaceChildren();
  } catch (error) {
    complain(find("#trouble"), error);
  }
  find("#loading").hidden = true;
  if (timer === before && !document.hidden) refreshIn(REFRESH_MS);
}

/** @returns {void} */
export function reconnected() {
  forgetUnreachable();
  refreshIn(0);
}

addEventListener("stale", () => refreshIn(REFRESH_DELAY_MS));
document.addEventListener("visibilitychange", () => refreshIn(0));
addEventListener("hashchange", () => {
  show();
  find(`${screen().section} h2`).focus({ preventScroll: true });
});
