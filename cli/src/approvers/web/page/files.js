// @ts-check
// A list of changed files, each of which expands to its diff and its versions.

import * as diff from "./diff.js";
import { button, element, expandable, fill, name } from "./dom.js";
import { Pager } from "./pager.js";
import * as place from "./place.js";
import { loaded, showRows } from "./rows.js";
import { KINDS, lineCounts } from "./tally.js";
import { offer } from "./undo.js";
import { versions } from "./versions.js";
import { count, fromProject } from "./words.js";

/** @typedef {import("./types.js").Change} Change */
/** @typedef {import("./types.js").Review} Review */
/**
 * @typedef {object} Span The changes that a list sums up.
 * @property {string} route That of a session or of a project.
 * @property {import("./api.js").Query} query
 * @property {object} undo What takes all of them back, as in the API's body.
 * @property {(name: string) => string} title What taking one file back is called.
 */
/**
 * @typedef {object} Options
 * @property {string} [search]
 * @property {string} [within] The id of a folder that was one row.
 * @property {import("./pager.js").Memory} [memory]
 * @property {() => string} [nothing] Why the list may be empty.
 */

const FILES_A_PAGE = 50;
/** In a list no longer than this, the diffs start open. */
const FEW = 5;

/**
 * @param {Review} review
 * @param {Span} span
 * @param {Options} options
 * @returns {HTMLElement}
 */
export function fileList(review, span, { search, within, memory, nothing } = {}) {
  const key = JSON.stringify([span.route, span.query, within]);
  const rows = element("ol.files");
  const note = element("p.meta.nothing");
  const pager = new Pager(FILES_A_PAGE, memory ?? place.pageInEntry(key), async () => {
    await list.load();
    rows.firstElementChild?.scrollIntoView({ block: "nearest" });
  });
  const fetch = async () => {
    const page = await review.api.page(`${span.route}/files`, { ...span.query, within, search, lines: true, ...pager.query });
    return { ...page, cause: search ? "No file matches." : (nothing?.() ?? "No change is listed.") };
  };
  const draw = (/** @type {{items: Change[], total: number, cause: string}} */ { items, total, cause }) => {
    // A remote or a database has a row for each time that it was reached.
    const keyOf = (/** @type {Change} */ change) => `${change.id} ${change.kind} ${change.external ? `${items.indexOf(change)} ${change.external}` : ""}`;
    showRows(rows, items, keyOf, (change) => fileRow(review, span, change, total <= FEW));
    pager.show(total);
    fill(note, total === 0 && cause);
  };
  const list = loaded(fetch, draw, note, rows, pager.element);
  return list.element;
}

/**
 * What background programs, builds and the agent's own housekeeping have changed, as one row.
 * @param {Review} review
 * @param {Span} shown
 * @param {string} search
 * @returns {HTMLElement}
 */
export function foldedFiles(review, shown, search) {
  const span = { ...shown, query: { ...shown.query, folded: true } };
  const summary = element("summary");
  const key = "folded files";
  const details = place.remember(key, expandable(summary, () => [fileList(review, span, { search })], place.wasOpen(key)));
  details.hidden = true;
  const draw = (/** @type {{total: number}} */ { total }) => {
    fill(summary, `Folded: ${count(total, "change")} by background programs, builds or the agent's housekeeping`);
    details.hidden = total === 0;
  };
  return element("div.folded-files", loaded(() => review.api.page(`${span.route}/files`, { ...span.query, search, limit: 0 }), draw, details).element);
}

/**
 * @param {Review} review
 * @param {Span} span
 * @param {Change} first
 * @param {boolean} isAmongFew
 * @returns {import("./rows.js").Row<Change>}
 */
function fileRow(review, span, first, isAmongFew) {
  const short = (/** @type {string} */ path) => fromProject(path, review.root);
  const shown = short(first.path) + (first.folder ? "/" : "");
  const summary = element("summary");
  const cause = element("p.bad");
  const title = span.title(shown);
  const body = { ...span.undo, ids: [first.id] };
  const undo = button("Undo", () => offer({ review, route: span.route, verb: "undo", body, title }), ".small");
  undo.ariaLabel = title;

  const update = (/** @type {Change} */ change) => {
    const [, label, tone] = KINDS.find(([kind]) => kind === change.kind) ?? KINDS[1];
    const tags = [
      change.inside > 0 && element("span.tag.plain", `${change.inside.toLocaleString("en")} inside`),
      change.external && element("span.tag.warn", "Not a file"),
      change.mode_change && element("span.tag.warn", change.mode_change),
      change.undone && element("span.tag.plain", "Undone"),
      !change.saved && element("span.tag.bad", "Not saved"),
    ];
    const names = [name("code", shown), change.to && " → ", change.to && name("code", short(change.to))];
    fill(summary, element(`span.kind.${tone}`, label), element("span.names", ...names, ...tags), lineCounts(change.lines));
    fill(cause, change.cause && `${change.inside ? "Some of it cannot" : "It cannot"} be put back: ${change.cause}.`).hidden = !change.cause;
    undo.hidden = !change.can_undo;
  };
  update(first);

  const content = () => {
    if (first.external) return [cause, ...first.external.map((phrase) => element("p.sentence", phrase))];
    if (!first.inside) return [cause, diffOf(review, span, first), !first.folder && !first.refs && versions(review, span.route, first, shown)];
    const refs = first.refs?.map((phrase) => element("p.sentence", phrase)) ?? [];
    return [cause, ...refs, element("div.folder", fileList(review, span, { within: first.id }))];
  };
  const key = JSON.stringify([span.route, span.query, first.id, first.kind]);
  const hasLines = !first.folder && !["moved", "mode"].includes(first.kind);
  const details = place.remember(key, expandable(summary, content, place.wasOpen(key) ?? (isAmongFew && hasLines)));
  return { element: element("li.file", details, undo), update };
}

/**
 * @param {Review} review
 * @param {Span} span
 * @param {Change} change
 * @returns {HTMLElement}
 */
function diffOf({ api }, span, change) {
  const holder = element("div");
  const fetch = () => api.get(`${span.route}/diff`, { ...span.query, id: change.id, kind: change.kind });
  return loaded(fetch, (reply) => fill(holder, diff.show(reply.diff)), holder).element;
}
