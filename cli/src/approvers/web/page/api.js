// @ts-check
// The HTTP API.

/** @typedef {import("./types.js").Choice} Choice */
/** @typedef {Record<string, string | number | boolean | undefined>} Query */

/** The server sends something every ten seconds, so a longer silence is a dead connection. */
const SILENCE_MS = 25_000;
const CALL_MS = 30_000;

let clockOffsetMs = 0;

/** @returns {number} The time by the server's clock. */
export function serverNow() {
  return Date.now() + clockOffsetMs;
}

/** The server answered, and said no. */
export class Refusal extends Error {
  /**
   * @param {number} status
   * @param {string} message
   * @param {string} [code]
   */
  constructor(status, message, code) {
    super(message);
    this.status = status;
    this.code = code;
  }
}

export class Api {
  #key;

  /** @param {string} key */
  constructor(key) {
    this.#key = key;
  }

  /**
   * @param {string} path
   * @param {Query} query
   * @returns {Promise<any>}
   */
  async get(path, query = {}) {
    return (await this.page(path, query)).items;
  }

  /**
   * @param {string} path
   * @param {Query} query
   * @returns {Promise<{items: any, total: number}>}
   */
  async page(path, query) {
    const pairs = Object.entries(query).flatMap(([name, value]) => (value === undefined ? [] : [[name, String(value)]]));
    const response = await this.#fetch(`${path}?${new URLSearchParams(pairs)}`, {});
    return { items: await response.json(), total: Number(response.headers.get("x-total-count")) };
  }

  /**
   * It has no time limit: the server goes on with a long job whether or not the page waits.
   * @param {"POST" | "DELETE"} method
   * @param {string} path
   * @param {object} [body]
   * @returns {Promise<any>}
   */
  async send(method, path, body) {
    return (await this.#fetch(path, { method, body: JSON.stringify(body), signal: null })).json();
  }

  /**
   * @param {string} id
   * @param {Choice} choice
   * @param {string} [reason]
   * @returns {Promise<string>} What the answer did.
   */
  async resolve(id, choice, reason) {
    const body = JSON.stringify({ choice, reason, via: "page" });
    const response = await this.#fetch(`approvals/${encodeURIComponent(id)}/resolve`, { method: "POST", body });
    return (await response.json()).message;
  }

  /**
   * Tells of each event until the stream ends. EventSource is of no use: it cannot send the key.
   * @param {AbortController} connection
   * @param {() => void} hear
   * @returns {Promise<void>}
   */
  async follow(connection, hear) {
    const watch = () => setTimeout(() => connection.abort(), SILENCE_MS);
    let watchdog = watch();
    try {
      const { body } = await this.#fetch("events", { signal: connection.signal });
      const reader = body?.pipeThrough(new TextDecoderStream()).getReader();
      let unfinished = "";
      for (let chunk; (chunk = await reader?.read()) && !chunk.done; ) {
        clearTimeout(watchdog);
        watchdog = watch();
        const frames = (unfinished + chunk.value).split("\n\n");
        unfinished = frames.pop() ?? "";
        if (frames.some((frame) => frame.startsWith("data: ") || frame === ": ready")) hear();
      }
    } finally {
      clearTimeout(watchdog);
    }
  }

  /**
   * @param {string} path
   * @param {RequestInit} options
   * @returns {Promise<Response>}
   */
  async #fetch(path, options) {
    // Such a key cannot be put in a header, and no server has it.
    if (!/^[!-~]+$/.test(this.#key)) throw new Refusal(401, "not a key");
    const headers = { authorization: `Bearer ${this.#key}`, "content-type": "application/json" };
    const signal = AbortSignal.timeout(CALL_MS);
    const response = await fetch(`v1/${path}`, { headers, signal, ...options });
    const time = response.headers.get("server-time-ms");
    if (time) clockOffsetMs = Number(time) - Date.now();
    if (response.ok) return response;
    const problem = await response.json().catch(() => ({}));
    throw new Refusal(response.status, problem.message ?? `HTTP ${response.status}`, problem.error);
  }
}
