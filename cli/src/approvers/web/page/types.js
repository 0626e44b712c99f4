// @ts-check
// The API's objects, as far as the page uses them. /v1/openapi.json describes them in full.
// Only a type checker reads this file.

/** @typedef {"once" | "session" | "always" | "relax" | "deny"} Choice */
/** @typedef {{rule: string, alternative: string, command: string, targets: string[]}} Finding */
/**
 * @typedef {object} Particulars
 * @property {string} approval_id
 * @property {string} run_id
 * @property {string} command
 * @property {?string} script
 * @property {string} description
 * @property {Finding[]} findings
 * @property {number} [targets_left_out]
 * @property {string} cwd
 * @property {{name: string}[]} chain
 * @property {{summary: string[]}} damage
 */
/**
 * @typedef {object} Terms
 * @property {Choice[]} choices
 * @property {boolean} can_relax
 * @property {number} commands
 * @property {?string} approved_by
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
/** @typedef {{id: string, entry: string, allows: string, description: ?string, broad: boolean}} Entry */
/** @typedef {"deleted" | "changed" | "moved" | "mode" | "created"} Kind */
/** @typedef {Record<Kind | "repositories" | "unsaved", number>} Counts */
/**
 * @typedef {object} Run
 * @property {string} run_id
 * @property {string} command
 * @property {?string} workspace
 * @property {?boolean} yolo
 * @property {number} started_at_ms
 * @property {number} pending
 * @property {boolean} running
 * @property {?number} status
 * @property {?{steps: number, counts: Counts, bytes: number, can_undo: boolean, can_redo: boolean,
 *   warning: ?string}} saved
 */
/** @typedef {{step: number, command: string, time_ms: number, undone: boolean, gaps: string[], counts: Counts}} Step */
/**
 * @typedef {object} Change
 * @property {string} id
 * @property {string} path
 * @property {Kind} kind
 * @property {string} [to]
 * @property {boolean} folder
 * @property {boolean} saved
 * @property {string} [cause]
 * @property {boolean} undone
 * @property {number} inside
 */
/**
 * @typedef {object} Report
 * @property {number[]} steps
 * @property {{path: string, action: string, count: number}[]} done
 * @property {Record<string, number>} done_counts
 * @property {{path: string, cause: string}[]} left
 * @property {number} left_count
 * @property {string[]} warnings
 */
/** @typedef {{api: import("./api.js").Api, run: Run}} Review The session that is on the screen. */
/**
 * @typedef {object} View One screen of the page.
 * @property {(api: import("./api.js").Api, id: string) => Promise<void>} refresh
 * @property {() => void} clear
 */

export {};
