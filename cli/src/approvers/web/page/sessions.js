// @ts-check
// The list of sessions, with a search and a choice of project.

import { brief } from "./decision.js";
import { element, fill, find, findInput, link, reconcile } from "./dom.js";
import { Pager } from "./pager.js";
import * as place from "./place.js";
import { tally, undoneTag } from "./tally.js";
import { count, dotted, when } from "./words.js";

/** @typedef {import("./types.js").Project} Project */
/** @typedef {import("./types.js").Run} Run */

const stale = () => dispatchEvent(new Event("stale"));
const search = findInput("#run-search");
const project = findInput("#project");
const pager = new Pager(30, place.pageInAddress, stale);

/** @type {import("./types.js").View["refresh"]} */
export async function refresh(api) {
  const filter = { search: place.option("search"), workspace: place.option("project") || undefined };
  if (document.activeElement !== search) search.value = filter.search;
  const [{ items, total }, projects] = await Promise.all([
    api.page("runs", { ended: true, newest: true, saved: true, ...filter, ...pager.query }),
    /** @type {Promise<Project[]>} */ (api.get("workspaces")),
  ]);
  showProjects(projects);
  reconcile(find("#runs"), items, (run) => JSON.stringify(run), build);
  pager.show(total);
  const isFiltered = Boolean(filter.search || filter.workspace);
  find("#runs").hidden = total === 0;
  find("#no-runs").hidden = total > 0 || isFiltered;
  find("#no-matching-runs").hidden = total > 0 || !isFiltered;
}

/** @returns {void} */
export function clear() {
  find("#runs").replaceChildren();
}

/**
 * @param {Project[]} projects
 * @returns {void}
 */
function showProjects(projects) {
  const choices = [{ workspace_id: "", workspace: "All projects" }, ...projects];
  const option = (/** @type {typeof choices[0]} */ it) => Object.assign(element("option", it.workspace), { value: it.workspace_id });
  reconcile(project, choices, (it) => it.workspace_id, option);
  project.value = place.option("project");
  const chosen = project.value || (projects.length === 1 && projects[0].workspace_id);
  const target = find("#project-timeline");
  if (target.dataset.id !== String(chosen)) fill(target, chosen && link(`#/projects/${chosen}`, "The project's timeline, across its sessions"));
  target.dataset.id = String(chosen);
}

/**
 * @param {Run} run
 * @returns {HTMLElement}
 */
export function state(run) {
  if (run.pending) return element("span.outcome.warn", `${count(run.pending, "request")} waiting`);
  if (run.left_running.length) return element("span.outcome.warn", `Ended, ${run.left_running.length} left running`);
  if (run.running) return element("span.outcome.good", "Running");
  return element("span.outcome.plain", run.status ? `Ended with ${run.status}` : "Ended");
}

/**
 * @param {?import("./types.js").Saved} saved
 * @returns {HTMLElement}
 */
function changes(saved) {
  if (!saved) return element("span.meta", "No record");
  if (!saved.steps) return element("span.meta", saved.warning ? "The record is not whole" : "No change on record");
  return element("span", tally(saved.standing), saved.incomplete && element("span.tag.warn", "Perhaps more"), undoneTag(saved));
}

/**
 * @param {Run} run
 * @returns {HTMLElement}
 */
function build(run) {
  const circumstances = dotted(run.workspace ?? "No project", when(run.started_at_ms), run.yolo && "YOLO");
  const parts = [brief(run.command), state(run), element("span.meta", circumstances), changes(run.saved)];
  return element("li.run", link(`#/sessions/${run.run_id}`, ...parts));
}

find("#sessions").append(pager.element);
search.addEventListener("input", () => {
  place.setOptions({ search: search.value, page: "" });
  stale();
});
project.addEventListener("change", () => {
  place.setOptions({ project: project.value, page: "" });
  stale();
});
