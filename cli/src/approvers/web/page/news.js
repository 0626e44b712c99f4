// @ts-check
// Hearing at once that a request has come or gone, through one stream for all tabs.
//
// A browser opens six connections to a server at most. With a stream in each tab, the sixth tab
// would leave none for an answer. So the tab that was shown last has the stream and tells the
// others. News only says that it is time to ask: every tab also asks by the clock, so none depends
// on another.

/** @typedef {import("./api.js").Api} Api */
/** @typedef {{kind: "news"} | {kind: "release"} | {kind: "claim", rank: number}} Message */

const tabs = new BroadcastChannel("hermes-shim-news");

/** @type {?{api: Api, hear: () => void}} Null while signed out. */
let listener = null;
/** When this tab claimed the stream, or 0 if another has it. The latest claim wins. */
let rank = 0;
let highestRank = 0;
/** @type {?AbortController} */
let stream = null;

/**
 * @param {Api} api
 * @param {() => void} hear
 * @returns {void}
 */
export function listen(api, hear) {
  listener = { api, hear };
  claim();
}

/** @returns {void} */
export function stop() {
  listener = null;
  release();
}

/**
 * Opens the stream, if it is this tab's and is not open. Call it when the server has answered.
 * @returns {Promise<void>}
 */
export async function keepOpen() {
  if (!listener || !rank || stream) return;
  const { api, hear } = listener;
  const own = new AbortController();
  stream = own;
  const spread = () => {
    hear();
    tell({ kind: "news" });
  };
  try {
    await api.follow(own, spread);
  } catch {
    // The next call to the server shows what is wrong.
  }
  if (stream === own) stream = null;
}

/** @returns {void} */
function claim() {
  if (!listener) return;
  // The fraction parts two tabs that claim in the same millisecond.
  rank = Math.max(Date.now(), highestRank + 1) + Math.random();
  tell({ kind: "claim", rank });
  keepOpen();
}

/** @returns {void} */
function release() {
  if (rank) tell({ kind: "release" });
  giveWay();
}

/** @returns {void} */
function giveWay() {
  rank = 0;
  stream?.abort();
  stream = null;
}

/**
 * @param {Message} message
 * @returns {void}
 */
function tell(message) {
  tabs.postMessage(message);
}

tabs.addEventListener("message", (/** @type {MessageEvent<Message>} */ { data }) => {
  if (data.kind === "news") return listener?.hear();
  if (data.kind === "release") return claim();
  highestRank = Math.max(highestRank, data.rank);
  if (data.rank > rank) giveWay();
  else tell({ kind: "claim", rank });
});
document.addEventListener("visibilitychange", () => {
  if (!document.hidden) claim();
});
addEventListener("pagehide", release);
document.addEventListener("freeze", release);
// A phone that has changed networks may hold a connection that is dead.
addEventListener("online", () => stream?.abort());
