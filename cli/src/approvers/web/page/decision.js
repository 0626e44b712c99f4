// @ts-check
// One decision as a row, in the history and in a session's timeline.

import { serverNow } from "./api.js";
import { button, command, complain, element, expandable, fill, find, isResting, link, refuseTyping } from "./dom.js";
import { particulars } from "./request.js";
import { approver, dotted, lastName, when } from "./words.js";

/** @typedef {import("./api.js").Api} Api */
/** @typedef {import("./types.js").Approval} Approval */
/** @typedef {import("./types.js").Decision} Decision */
/**
 * @typedef {object} Row
 * @property {Decision} decision
 * @property {Approval} [expired] Its request, if that can still be approved, or its approval withdrawn.
 * @property {boolean} isRunning Whether its session is.
 * @property {boolean} [isInSession] It stands in its session's timeline.
 */

const LATE_MS = 600_000;
const LONGEST_SUMMARY = 200;
const BY_CHOICE = { once: "Allowed once", session: "Allowed for session", always: "Allowed always", relax: "Allowed, relaxed", deny: "Denied" };
/** @type {Record<string, [label: string, tone: string]>} */
const BY_CAUSE = {
  timeout: ["No answer", "warn"],
  nobody_there: ["No answer", "warn"],
  withdrawn: ["Withdrawn", "plain"],
  hardline: ["Blocked", "bad"],
  failure: ["Refused", "bad"],
  yolo: ["Allowed by YOLO", "good"],
  mode_off: ["Allowed: mode off", "good"],
  undoable: ["Allowed: can be undone", "good"],
  grant: ["Already allowed", "good"],
  allowlist: ["Already allowed", "good"],
};

/**
 * @param {Row} row
 * @returns {string} It changes whenever the row would look different.
 */
export function keyOf(row) {
  const { approval_id, outcome, how } = row.decision;
  return [approval_id, outcome, how, Boolean(row.expired), row.expired?.approved_by, story(row)].join(" ");
}

/**
 * @param {Api} api
 * @param {Row} row
 * @returns {HTMLElement}
 */
export function build(api, row) {
  const { decision, expired } = row;
  const [label, tone] = verdict(row);
  const place = !row.isInSession && [decision.chain[0]?.name, lastName(decision.cwd)].filter(Boolean).join(" in ");
  const by = decision.by && !decision.late && approver(decision.by);
  const summary = element(
    "summary",
    element(`span.outcome.${tone}`, label),
    brief(decision.command),
    element("span.meta", dotted(place, by, when(decision.resolved_at_ms))),
  );
  const session = link(`#/sessions/${decision.run_id}`, decision.run_id);
  // The log's copy may be cut, and nobody should approve what they have not seen.
  const whole = () => [element("h3", decision.description), ...particulars(expired ?? decision, session)];
  const note = story(row);
  return element(
    "li.decision",
    expandable(summary, whole, Boolean(expired && !expired.approved_by)),
    decision.reason && element("p.note", `“${decision.reason}”`),
    note && element("p.note", note),
    expired && lateButton(api, expired),
  );
}

/**
 * @param {string} text
 * @returns {HTMLElement} A command on one line, for a row that expands to the whole.
 */
export function brief(text) {
  const start = text.slice(0, LONGEST_SUMMARY).split("\n")[0];
  return command("code.brief", start.length < text.trimEnd().length ? `${start} …` : start);
}

/**
 * @param {Row} row
 * @returns {[label: string, tone: string]}
 */
function verdict({ decision: { how, choice, late }, expired }) {
  if (expired?.approved_by) return ["Next try allowed", "good"];
  if (late?.ran_at_ms && choice !== "deny") return [choice === "once" ? "Allowed once, late" : "Allowed late", "good"];
  return BY_CAUSE[how] ?? [BY_CHOICE[choice], choice === "deny" ? "bad" : "good"];
}

/**
 * @param {Row} row
 * @returns {string} What a label alone would leave out.
 */
function story({ decision, expired, isRunning }) {
  const { late, choice, how } = decision;
  const by = approver(decision.by ?? "");
  if (expired?.approved_by) {
    const until = when(expired.expires_at_ms);
    return `It did not run. Allowed from ${approver(expired.approved_by)}: the same command passes once, if the agent tries again by ${until}.`;
  }
  if (late) {
    const answered = `${by} at ${when(late.answered_at_ms)}`;
    const ran = late.ran_at_ms && when(late.ran_at_ms);
    if (choice === "deny") return `It did not run. Denied afterwards from ${answered}.${ran ? ` A later try was allowed, and ran at ${ran}.` : ""}`;
    if (ran) return `Refused at first. ${BY_CHOICE[choice]} from ${answered}; the next try ran at ${ran}.`;
    if (choice !== "once") return `It did not run. ${BY_CHOICE[choice]} afterwards, from ${answered}.`;
    const isOpen = isRunning && serverNow() < decision.resolved_at_ms + LATE_MS;
    return `It did not run. For the next identical try it was allowed from ${answered}. ${isOpen ? "None has run yet." : "None ran."}`;
  }
  if (expired) return `It did not run. Until ${when(expired.expires_at_ms)} you can let the same command pass once, if the agent tries again.`;
  if (decision.outcome === "timeout") return `It did not run, and cannot be allowed now: ${whyNot(decision, isRunning)}.`;
  if (how === "hardline") return "No answer, mode or allowlist can allow this.";
  if (how === "withdrawn") return "Its command ended before there was an answer.";
  if (how === "failure") return "Nobody could be asked: the session's supervisor was out of reach, or too many requests waited.";
  return decision.by && ["grant", "allowlist"].includes(how) ? "The answer to another request covered it." : "";
}

/**
 * @param {Decision} decision
 * @param {boolean} isRunning
 * @returns {string}
 */
function whyNot(decision, isRunning) {
  if (!isRunning) return "its session has ended";
  if (serverNow() >= decision.resolved_at_ms + LATE_MS) return "more than ten minutes have passed";
  return "its session no longer holds the request";
}

/**
 * @param {Api} api
 * @param {Approval} request
 * @returns {HTMLElement}
 */
function lateButton(api, request) {
  const problem = element("p.problem");
  problem.role = "alert";
  const answer = async (/** @type {HTMLElement} */ pressed) => {
    if (isResting(pressed)) return;
    try {
      const message = await api.resolve(request.approval_id, request.approved_by ? "deny" : "once");
      fill(find("#answered"), message).focus();
      dispatchEvent(new Event("stale"));
    } catch (error) {
      complain(problem, error);
    }
  };
  const control = request.approved_by ? button("Withdraw", answer, ".danger") : button("Allow the next try", answer);
  refuseTyping(control, find("#waiting-heading"));
  return element("div.actions", control, problem);
}
