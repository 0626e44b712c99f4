// @ts-check
// Numbers, times and names as people say them.

import { serverNow } from "./api.js";

/** @type {Record<string, string>} */
const APPROVERS = {
  http: "the API",
  "web page": "the web page",
  cli: "the command line",
  editor: "the editor",
  terminal: "the terminal",
  watch: "hermes-shim watch",
};

/**
 * @param {number} number
 * @param {string} noun
 * @returns {string}
 */
export function count(number, noun) {
  return `${number.toLocaleString("en")} ${noun}${number === 1 ? "" : "s"}`;
}

/**
 * @param {number} serverMs
 * @returns {string} The time of day, and the date unless it is today.
 */
export function when(serverMs) {
  const date = new Date(serverMs);
  const isToday = date.toDateString() === new Date(serverNow()).toDateString();
  const day = isToday ? {} : /** @type {const} */ ({ month: "short", day: "numeric" });
  return date.toLocaleString([], { ...day, hour: "numeric", minute: "2-digit" });
}

/**
 * @param {string} by As the audit log has it.
 * @returns {string}
 */
export function approver(by) {
  return Object.hasOwn(APPROVERS, by) ? APPROVERS[by] : by;
}

/**
 * @param {string} path
 * @returns {string}
 */
export function lastName(path) {
  return path.slice(path.lastIndexOf("/") + 1) || path;
}

/**
 * @param {...(string | false | null | undefined)} parts
 * @returns {string}
 */
export function dotted(...parts) {
  return parts.filter(Boolean).join(" · ");
}

/**
 * @param {number} bytes
 * @returns {string}
 */
export function size(bytes) {
  const power = Math.min(4, Math.floor(Math.log2(Math.max(1, bytes)) / 10));
  return power ? `${(bytes / 1024 ** power).toFixed(1)} ${" KMGT"[power]}B` : count(bytes, "byte");
}

/**
 * @param {string} path
 * @param {?string} workspace
 * @returns {string} Relative if it lies in the project, so that what lies outside stands out.
 */
export function fromProject(path, workspace) {
  return workspace && path.startsWith(`${workspace}/`) ? path.slice(workspace.length + 1) : path;
}
