// @ts-check
// A list of changed files, each of which expands to its diff.

import * as diff from "./diff.js";
import { button, complain, element, expandable, fill, reconcile } from "./dom.js";
import { Pager } from "./pager.js";
import { offerUndo } from "./undo.js";
import { fromProject } from "./words.js";

/** @typedef {import("./types.js").Change} Change */
/** @typedef {import("./types.js").Counts} Counts */
/** @typedef {import("./types.js").Review} Review */

const FILES_A_PAGE = 50;
/** In a list no longer than this, the diffs start open. */
const FEW = 5;
/** @type {[kind: Change["kind"], label: string, tone: string][]} Deletions first. */
const KINDS = [
  ["deleted", "deleted", "bad"],
  ["changed", "changed", "warn"],
  ["moved", "moved", "plain"],
  ["mode", "new mode", "plain"],
  ["created", "created", "good"],
];

/**
 * @param {Counts} counts
 * @returns {HTMLElement}
 */
export function tally(counts) {
  const parts = KINDS.filter(([kind]) => counts[kind]).map(([kind, label, tone]) =>
    element(`span.${tone}`, `${counts[kind].toLocaleString("en")} ${label}`),
  );
  const git = counts.repositories > 0 && element("span.plain", "git state");
  return element("span.tally", ...parts, git, counts.unsaved > 0 && element("span.tag.bad", `${counts.unsaved.toLocaleString("en")} not saved`));
}

/**
 * Reads anew every list and diff that has been opened.
 * @returns {void}
 */
export function reloadOpened() {
  for (const part of document.querySelectorAll(".loaded")) part.dispatchEvent(new Event("outdated"));
}

export class FileList {
  #review;
  #step;
  #within;
  #rows = element("ol.files");
  #note = element("p.meta", "Loading…");
  #problem = Object.assign(element("p.problem"), { role: "alert" });
  #pager = new Pager(FILES_A_PAGE, () => this.refresh());
  #search = "";
  #loads = 0;

  /**
   * @param {Review} review
   * @param {number} [step] Without one, it lists what the whole session did to each file.
   * @param {string} [within] The id of a folder that was one row.
   */
  constructor(review, step, within) {
    this.#within = within;
    this.#review = review;
    this.#step = step;
    this.element = element("div.loaded", this.#problem, this.#note, this.#rows, this.#pager.element);
    this.element.addEventListener("outdated", () => this.refresh());
  }

  /** @returns {?string} What the rows were found by; null if they could not be loaded. */
  get search() {
    return this.#problem.textContent ? null : this.#search;
  }

  /**
   * @param {string} search A part of a path.
   * @returns {Promise<void>}
   */
  async refresh(search = this.#search) {
    if (search !== this.#search) this.#pager.rewind();
    this.#search = search;
    const load = ++this.#loads;
    try {
      const { api, run } = this.#review;
      const query = { step: this.#step, within: this.#within, search, ...this.#pager.query };
      const { items, total } = await api.page(`runs/${run.run_id}/files`, query);
      if (load !== this.#loads) return;
      reconcile(this.#rows, items, (change) => JSON.stringify(change), (change) => this.#build(change, total <= FEW));
      this.#pager.show(total);
      fill(this.#note, total === 0 && (search ? "No file matches." : "No file differs from how it was at the start."));
      fill(this.#problem).classList.remove("unreachable");
    } catch (error) {
      complain(this.#problem, error);
    }
  }

  /**
   * @param {Change} change
   * @param {boolean} open
   * @returns {HTMLElement}
   */
  #build(change, open) {
    const [, label, tone] = KINDS.find(([kind]) => kind === change.kind) ?? KINDS[1];
    const short = (/** @type {string} */ path) => fromProject(path, this.#review.run.workspace);
    const name = short(change.path) + (change.folder ? "/" : "");
    const summary = element(
      "summary",
      element(`span.kind.${tone}`, label),
      element(
        "span",
        element("code", name, change.to && ` → ${short(change.to)}`),
        change.inside > 0 && element("span.tag.plain", `${change.inside.toLocaleString("en")} inside`),
        change.undone && element("span.tag.plain", "Undone"),
        !change.saved && element("span.tag.bad", "Not saved"),
      ),
    );
    const scope = { ...(this.#step ? { step: this.#step } : { all: true }), ids: [change.id] };
    const title = this.#step ? `Undo what step ${this.#step} did to ${name}` : `Undo all changes to ${name}`;
    const undo = button("Undo", () => offerUndo(this.#review, "undo", scope, title), ".small");
    undo.ariaLabel = title;
    const cause = change.cause && element("p.bad", `${change.inside ? "Some of it cannot" : "It cannot"} be put back: ${change.cause}.`);
    const content = () => [cause, change.inside ? this.#folder(change) : this.#diff(change)];
    const hasLines = !change.folder && !["moved", "mode"].includes(change.kind);
    const details = expandable(summary, content, open && hasLines);
    return element("li.file", details, (change.saved || change.inside > 0) && !change.undone && undo);
  }

  /**
   * @param {Change} change
   * @returns {HTMLElement}
   */
  #folder(change) {
    const inside = new FileList(this.#review, this.#step, change.id);
    inside.refresh();
    return element("div.folder", inside.element);
  }

  /**
   * @param {Change} change
   * @returns {HTMLElement}
   */
  #diff(change) {
    const { api, run } = this.#review;
    const holder = element("div.loaded", element("p.meta", "Loading…"));
    let shown = "";
    const load = async () => {
      try {
        const reply = await api.get(`runs/${run.run_id}/diff`, { step: this.#step, id: change.id, kind: change.kind });
        const { hunks, note } = reply.diff;
        if (shown !== (hunks ?? note)) fill(holder, hunks ? diff.table(hunks) : element("p.meta.sentence", note));
        shown = hunks ?? note;
      } catch (error) {
        shown = "";
        fill(holder, complain(element("p.problem"), error));
      }
    };
    holder.addEventListener("outdated", load);
    load();
    return holder;
  }
}
