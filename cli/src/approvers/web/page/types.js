// @ts-check
// The API's objects, as far as the page uses them. /v1/openapi.json describes them in full.
// Only a type checker reads this file.

/** @typedef {"once" | "session" | "always" | "relax" | "deny"} Choice */
/** @typedef {{rule: string, alternative: string, command: string, targets: string[], place?: string}} Finding */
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
/** @typedef {Record<Kind | "repositories" | "external" | "unsaved", number>} Counts */
/** @typedef {{added: number, removed: number}} Lines */
/** @typedef {{counts: Counts, lines: Lines}} Stat */
/** @typedef {{hunks?: string, note?: string}} Diff */
/** @typedef {{run_id: string, pid: number, command: string}} Process */
/**
 * @typedef {object} Saved
 * @property {number} steps
 * @property {Counts} standing
 * @property {number} bytes
 * @property {boolean} undone
 * @property {boolean} partly_undone
 * @property {boolean} incomplete
 * @property {boolean} can_undo
 * @property {boolean} can_redo
 * @property {?string} warning
 * @property {string} revision
 */
/**
 * @typedef {object} Run
 * @property {string} run_id
 * @property {string} command
 * @property {?string} workspace
 * @property {?string} workspace_id
 * @property {?boolean} yolo
 * @property {number} started_at_ms
 * @property {number} pending
 * @property {boolean} running
 * @property {?number} status
 * @property {Process[]} left_running
 * @property {?Saved} saved
 */
/**
 * @typedef {object} Project
 * @property {string} workspace_id
 * @property {string} workspace
 * @property {number} sessions
 * @property {boolean} running
 * @property {Checkpoint[]} checkpoints
 * @property {Process[]} left_running
 * @property {?Saved} saved
 */
/**
 * @typedef {object} Step
 * @property {number} step
 * @property {string} run_id
 * @property {string} title
 * @property {number} time_ms
 * @property {string} at
 * @property {boolean} undone
 * @property {boolean} partly_undone
 * @property {string[]} gaps
 * @property {Counts} counts
 */
/** @typedef {{checkpoint: string, time_ms: number, at: string}} Checkpoint */
/** @typedef {{folded_steps: number, from: number, to: number, time_ms: number}} Folded */
/** @typedef {{edited_by_others: string[], path_count: number, time_ms: number}} OthersEdit */
/** @typedef {Step | Decision | Checkpoint | Folded | OthersEdit} Moment */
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
 * @property {boolean} can_undo
 * @property {string[]} [external]
 * @property {string[]} [refs]
 * @property {string} [mode_change]
 * @property {Lines} [lines]
 */
/** @typedef {{version: string, time_ms: number, size: number, step: ?number, kind: string, command: string, written: boolean, saved: boolean}} Version */
/**
 * @typedef {object} Fate
 * @property {string} path
 * @property {string} [action]
 * @property {string} [cause]
 * @property {number} [count]
 * @property {boolean} [merged]
 * @property {Diff} [diff]
 * @property {string[]} [refs]
 */
/**
 * @typedef {object} Report
 * @property {string} plan
 * @property {number} step_count
 * @property {Fate[]} done
 * @property {Record<string, number>} done_counts
 * @property {Fate[]} left
 * @property {number} left_count
 * @property {boolean} force_helps
 * @property {boolean} external_left
 * @property {string[]} warnings
 */
/**
 * @typedef {object} Review The session or the project that is on the screen.
 * @property {import("./api.js").Api} api
 * @property {string} route
 * @property {boolean} isProject
 * @property {?string} project The id of its project.
 * @property {?string} root Paths in this folder are shown without it.
 * @property {boolean} isRunning
 * @property {?Saved} saved
 */
/**
 * @typedef {object} View One screen of the page.
 * @property {(api: import("./api.js").Api, id: string) => Promise<void>} refresh
 * @property {() => void} clear
 */

export {};
