// @ts-check
// The HTTP API. /v1/openapi.json describes these types in full.

/** @typedef {"once" | "session" | "always" | "deny"} Choice */
/** @typedef {{rule: string, alternative: string, command: string}} Finding */
/**
 * @typedef {object} Approval
 * @property {string} approval_id
 * @property {string} run_id
 * @property {string} command
 * @property {string} description
 * @property {Choice[]} choices
 * @property {Finding[]} findings
 * @property {string} cwd
 * @property {{name: string}[]} chain
 * @property {{summary: string[]}} damage
 * @property {string[]} always
 * @property {number} created_at_ms
 * @property {number} expires_at_ms
 */
/**
 * @typedef {object} Decision
 * @property {string} approval_id
 * @property {string} command
 * @property {"approved" | "denied" | "timeout" | "withdrawn"} outcome
 * @property {Choice} choice
 * @property {?string} by
 * @property {?string} reason
 * @property {number} resolved_at_ms
 */
/**
 * @typedef {(Approval & {event: "approval.required"}) | (Decision & {event: "approval.resolved"})
 *   | {event: "ready"}} StreamEvent
 */

/** The server sends something every ten seconds, so a longer silence is a dead connection. */
const SILENCE_MS = 25_000;
const CALL_MS = 15_000;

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
   */
  constructor(status, message) {
    super(message);
    this.status = status;
  }
}

/**
 * @param {unknown} error
 * @returns {string}
 */
export function explain(error) {
  return error instanceof Refusal ? error.message : "Cannot reach the server. Try again.";
}

export class Api {
  #key;

  /** @param {string} key */
  constructor(key) {
    this.#key = key;
  }

  /**
   * @param {string} path
   * @returns {Promise<any[]>}
   */
  async list(path) {
    return (await this.#fetch(path, {})).json();
  }

  /**
   * @param {string} id
   * @param {Choice} choice
   * @param {string} [reason]
   * @returns {Promise<void>}
   */
  async resolve(id, choice, reason) {
    const body = JSON.stringify({ choice, reason });
    await this.#fetch(`approvals/${encodeURIComponent(id)}/resolve`, { method: "POST", body });
  }

  /**
   * Reads events until the stream ends. EventSource is of no use: it cannot send the key.
   * @param {AbortController} connection
   * @param {(event: StreamEvent) => void} deliver
   * @returns {Promise<void>}
   */
  async follow(connection, deliver) {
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
        for (const frame of frames) {
          if (frame.startsWith("data: ")) deliver(JSON.parse(frame.slice("data: ".length)));
          else if (frame === ": ready") deliver({ event: "ready" });
        }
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
    throw new Refusal(response.status, problem.message ?? `HTTP ${response.status}`);
  }
}
