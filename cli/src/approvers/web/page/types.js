// @ts-check
// The API's objects, as far as the page uses them. /v1/openapi.json describes them in full.
// Only a type checker reads this file.

/** @typedef {"once" | "session" | "always" | "deny"} Choice */
/** @typedef {{rule: string, alternative: string, command: string, targets: string[]}} Finding */
/**
 * @typedef {object} Particulars
 * @property {string} approval_id
 * @property {string} run_id
 * @property {string} command
 * @property {?string} script
 * @property {string} description
 * @property {Finding[]} findings
 * @property {string} cwd
 * @property {{name: string}[]} chain
 * @property {{summary: string[]}} damage
 */
/**
 * @typedef {object} Terms
 * @property {Choice[]} choices
 * @property {string[]} always
 * @property {{session: string[], always: string[]}} covers
 * @property {number} created_at_ms
 * @property {number} expires_at_ms
 */
/** @typedef {Particulars & Terms} Approval */
/**
 * @typedef {object} Ending
 * @property {"approved" | "denied" | "timeout" | "withdrawn"} outcome
 * @property {string} how
 * @property {Choice} choice
 * @property {?string} by
 * @property {?string} reason
 * @property {?{answered_at_ms: number, ran_at_ms: ?number}} late
 * @property {number} resolved_at_ms
 */
/** @typedef {Particulars & Ending} Decision */
/**
 * @typedef {(Approval & {event: "approval.required"}) | (Decision & {event: "approval.resolved"})
 *   | {event: "ready"}} StreamEvent
 */
/** @typedef {{id: string, entry: string, allows: string, description: ?string, broad: boolean}} Entry */
/**
 * @typedef {object} View One screen of the page.
 * @property {(api: import("./api.js").Api, id: string) => Promise<void>} refresh
 * @property {() => void} clear
 */

export {};
