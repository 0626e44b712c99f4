// @ts-check
// Moving through a long list, a page at a time.

import { button, element } from "./dom.js";

/** @typedef {{read: () => number, write: (page: number) => void}} Memory Pages count from 1. */

export class Pager {
  #total = 0;
  #size;
  #memory;
  #turned;
  #place = Object.assign(element("span.meta"), { role: "status", tabIndex: -1 });
  /** @type {[button: HTMLElement, target: () => number][]} */
  #moves;

  /**
   * @param {number} size
   * @param {Memory} memory
   * @param {() => void} turned Called when another page is wanted.
   */
  constructor(size, memory, turned) {
    this.#size = size;
    this.#memory = memory;
    this.#turned = turned;
    /** @type {[sign: string, name: string, target: () => number][]} */
    const moves = [
      ["«", "First page", () => 1],
      ["‹", "Previous page", () => Math.max(1, memory.read() - 1)],
      ["›", "Next page", () => Math.min(this.#last(), memory.read() + 1)],
      ["»", "Last page", () => this.#last()],
    ];
    this.#moves = moves.map(([sign, ariaLabel, target]) => {
      const control = button(sign, () => this.#turnTo(target()));
      return [Object.assign(control, { ariaLabel }), target];
    });
    const [first, previous, next, last] = this.#moves.map(([control]) => control);
    this.element = Object.assign(element("div.pager", first, previous, this.#place, next, last), { hidden: true });
  }

  /** @returns {{offset: number, limit: number}} */
  get query() {
    return { offset: (this.#memory.read() - 1) * this.#size, limit: this.#size };
  }

  /**
   * @param {number} total
   * @returns {void}
   */
  show(total) {
    this.#total = total;
    // The list has shrunk, or the link is an old one.
    if (this.#memory.read() > this.#last()) return this.#turnTo(this.#last());
    const { offset } = this.query;
    const end = Math.min(total, offset + this.#size);
    const [from, to, all] = [Math.min(end, offset + 1), end, total].map((it) => it.toLocaleString("en"));
    const place = `${from}–${to} of ${all}`;
    if (this.#place.textContent !== place) this.#place.textContent = place;
    this.element.hidden = total <= this.#size;
    for (const [control, target] of this.#moves) {
      const isHere = target() === this.#memory.read();
      // A disabled button would drop the keyboard's focus.
      if (isHere && control === document.activeElement) this.#place.focus({ preventScroll: true });
      control.toggleAttribute("disabled", isHere);
    }
  }

  /**
   * @param {number} page
   * @returns {void}
   */
  #turnTo(page) {
    this.#memory.write(page);
    this.#turned();
  }

  /** @returns {number} */
  #last() {
    return Math.max(1, Math.ceil(this.#total / this.#size));
  }
}
