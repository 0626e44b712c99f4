// @ts-check
// A file's versions, each of which can be read and put back.

import * as diff from "./diff.js";
import { button, element, expandable, fill } from "./dom.js";
import { Pager } from "./pager.js";
import * as place from "./place.js";
import { loaded, showRows } from "./rows.js";
import { offer } from "./undo.js";
import { dotted, size, when } from "./words.js";

/** @typedef {import("./types.js").Review} Review */
/** @typedef {import("./types.js").Version} Version */

const VERSIONS_A_PAGE = 20;
const LONGEST_COMMAND = 60;

/**
 * @param {Review} review
 * @param {string} route
 * @param {{id: string}} file
 * @param {string} shown The file's name.
 * @returns {HTMLElement}
 */
export function versions(review, route, { id }, shown) {
  const key = `versions ${id}`;
  const content = () => {
    const rows = element("ol.files");
    const note = element("p.meta");
    const pager = new Pager(VERSIONS_A_PAGE, place.pageInEntry(key), () => list.load());
    const draw = (/** @type {{items: Version[], total: number}} */ { items, total }) => {
      showRows(rows, items, (it) => `${it.version} ${it.time_ms}`, (it) => versionRow(review, route, id, shown, it));
      pager.show(total);
      fill(note, total === 0 && "No version of this file is saved.");
    };
    const list = loaded(() => review.api.page(`${route}/versions`, { id, ...pager.query }), draw, note, rows, pager.element);
    return [list.element];
  };
  const details = expandable(element("summary", "Versions"), content, place.wasOpen(key));
  details.classList.add("versions");
  return place.remember(key, details);
}

/**
 * @param {Review} review
 * @param {string} route
 * @param {string} id
 * @param {string} shown
 * @param {Version} first
 * @returns {import("./rows.js").Row<Version>}
 */
function versionRow(review, route, id, shown, first) {
  const { version } = first;
  const summary = element(
    "summary",
    element("span.kind", when(first.time_ms)),
    element("span.names", element("span", origin(first)), element("span.meta", dotted(size(first.size), version, first.command.split("\n")[0].slice(0, LONGEST_COMMAND)))),
  );
  const content = () => {
    const holder = element("div");
    const fetch = () => review.api.get(`${route}/version`, { id, version });
    return [loaded(fetch, (reply) => fill(holder, diff.showWhole(reply.diff)), holder).element];
  };
  const title = `Restore ${shown} as it was at ${when(first.time_ms)}`;
  const restore = button("Restore", () => offer({ review, route, verb: "restore", body: { id, version }, title }), ".small");
  restore.ariaLabel = title;
  return { element: element("li.file.version", expandable(summary, content), first.saved && restore) };
}

/**
 * @param {Version} version
 * @returns {string}
 */
function origin({ written, step, kind, saved }) {
  const by = step ? `step ${step}` : `${kind === "undo" ? "an" : "a"} ${kind}`;
  return dotted(written ? `Written by ${by}` : `As it was before ${by}`, !saved && "no longer saved");
}
