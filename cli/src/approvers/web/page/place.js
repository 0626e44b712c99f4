// @ts-check
// Where the person is on a screen, so that a reload and Back return there.
//
// What is worth a link stands in the address: the tab, the search and the page. The open rows and
// the scroll position stay in the browser's entry for that address.

/** @typedef {{open: string[], pages: Record<string, number>, scroll: number}} Entry */

/** Browsers refuse a page that rewrites its entry many times a second. */
const SAVE_DELAY_MS = 300;

/** @type {Set<string>} */
let open = new Set();
/** @type {Record<string, number>} */
let pages = {};
/** @type {?number} The scroll position to return to, while the screen is still being filled. */
let wanted = null;
let loads = 0;
let timer = 0;

/** @returns {string} The address without its options, such as `#/sessions`. */
export function path() {
  return location.hash.split("?")[0];
}

/** @returns {URLSearchParams} */
function options() {
  return new URLSearchParams(location.hash.slice(path().length));
}

/**
 * @param {string} name
 * @returns {string} Empty if the address has none.
 */
export function option(name) {
  return options().get(name) ?? "";
}

/**
 * @param {Record<string, string>} changes An empty value removes its option.
 * @returns {void}
 */
export function setOptions(changes) {
  const all = options();
  for (const [name, value] of Object.entries(changes)) {
    if (value) all.set(name, value);
    else all.delete(name);
  }
  history.replaceState(history.state, "", all.size ? `${path()}?${all}` : path());
}

/** @type {import("./pager.js").Memory} The page of a screen's main list. */
export const pageInAddress = {
  read: () => Math.max(1, Math.floor(Number(option("page"))) || 1),
  write: (page) => setOptions({ page: page > 1 ? String(page) : "" }),
};

/**
 * @param {string} key
 * @returns {import("./pager.js").Memory} The page of a list inside a row.
 */
export function pageInEntry(key) {
  const write = (/** @type {number} */ page) => {
    pages[key] = page;
    saveSoon();
  };
  return { read: () => pages[key] ?? 1, write };
}

/**
 * @param {string} key
 * @returns {boolean | undefined} Undefined for a row that the person has not touched.
 */
export function wasOpen(key) {
  if (open.has(`+${key}`)) return true;
  return open.has(`-${key}`) ? false : undefined;
}

/**
 * @param {string} key
 * @param {HTMLDetailsElement} details
 * @returns {HTMLDetailsElement}
 */
export function remember(key, details) {
  details.addEventListener("toggle", () => {
    open.delete(`${details.open ? "-" : "+"}${key}`);
    open.add(`${details.open ? "+" : "-"}${key}`);
    saveSoon();
  });
  return details;
}

/**
 * Call when the address has led to another screen, before anything is drawn.
 * @param {?Entry} entry
 * @returns {void}
 */
export function arrive(entry) {
  clearTimeout(timer);
  open = new Set(entry?.open);
  pages = entry?.pages ?? {};
  wanted = entry?.scroll ?? 0;
}

/**
 * The screen has its full height once all such work is done, and the position is found then.
 * @template T
 * @param {() => Promise<T>} work
 * @returns {Promise<T>}
 */
export async function filling(work) {
  loads++;
  try {
    return await work();
  } finally {
    loads--;
    if (wanted !== null) scrollTo(0, wanted);
    if (loads === 0) wanted = null;
  }
}

/** @returns {void} */
function save() {
  clearTimeout(timer);
  history.replaceState({ open: [...open], pages, scroll: wanted ?? scrollY }, "");
}

/** @returns {void} */
function saveSoon() {
  clearTimeout(timer);
  timer = setTimeout(save, SAVE_DELAY_MS);
}

history.scrollRestoration = "manual";
addEventListener("scroll", saveSoon, { passive: true });
addEventListener("beforeunload", save);
addEventListener("click", (event) => event.target instanceof Element && event.target.closest("a") && save(), true);
for (const sign of ["wheel", "touchmove", "keydown"]) addEventListener(sign, () => (wanted = null), { passive: true });
