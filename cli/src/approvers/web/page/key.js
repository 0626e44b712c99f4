// @ts-check
// Where the browser keeps the API key.

const KEY = "hermes-shim-api-key";
/** Changes at each sign-out. A tab's own key counts only under the value that it was stored with. */
const SIGN_OUT = "hermes-shim-sign-out";

/**
 * @param {string} key
 * @param {boolean} remember Beyond this tab.
 * @returns {void}
 */
export function store(key, remember) {
  (remember ? localStorage : sessionStorage).setItem(KEY, key);
  sessionStorage.setItem(SIGN_OUT, localStorage.getItem(SIGN_OUT) ?? "");
}

/** @returns {?string} */
export function stored() {
  const isCurrent = (sessionStorage.getItem(SIGN_OUT) ?? "") === (localStorage.getItem(SIGN_OUT) ?? "");
  if (!isCurrent) sessionStorage.removeItem(KEY);
  return sessionStorage.getItem(KEY) ?? localStorage.getItem(KEY);
}

/**
 * Drops a key that the server refuses. Another tab may hold a newer one.
 * @param {string} key
 * @returns {void}
 */
export function drop(key) {
  for (const storage of [sessionStorage, localStorage]) {
    if (storage.getItem(KEY) === key) storage.removeItem(KEY);
  }
}

/**
 * Signs out every tab, also one that the browser has put to sleep.
 * @returns {void}
 */
export function dropEverywhere() {
  for (const storage of [sessionStorage, localStorage]) storage.removeItem(KEY);
  localStorage.setItem(SIGN_OUT, `${Date.now()} ${Math.random()}`);
}

/**
 * @param {() => void} leave Called when another tab signs out.
 * @returns {void}
 */
export function onDropped(leave) {
  addEventListener("storage", (event) => {
    if (event.key !== SIGN_OUT) return;
    sessionStorage.removeItem(KEY);
    leave();
  });
}

/**
 * Takes the key from a link's fragment, which a browser never sends, and clears the address bar.
 * @returns {string | undefined}
 */
export function takeFromLink() {
  const key = location.hash.match(/^#key=(.+)/)?.[1];
  if (key) history.replaceState(null, "", location.pathname);
  return key;
}
