// @ts-check
// Moving through a long list, a page at a time.

import { button, element } from "./dom.js";

export class Pager {
  #offset = 0;
  #total = 0;
  #size;
  #place = Object.assign(element("span.meta"), { role: "status", tabIndex: -1 });
  /** @type {[button: HTMLElement, target: () => number][]} */
  #moves;

  /**
   * @param {number} size
   * @param {() => void} turned Called when another page is wanted.
   */
  constructor(size, turned) {
    this.#size = size;
    /** @type {[sign: string, name: string, target: () => number][]} */
    const moves = [
      ["«", "First page", () => 0],
      ["‹", "Previous page", () => Math.max(0, this.#offset - size)],
      ["›", "Next page", () => Math.min(this.#last(), this.#offset + size)],
      ["»", "Last page", () => this.#last()],
    ];
    this.#moves = moves.map(([sign, ariaLabel, target]) => {
      const turn = () => {
        this.#offset = target();
        turned();
      };
      return [Object.assign(button(sign, turn), { ariaLabel }), target];
    });
    const [first, previous, next, last] = this.#moves.map(([control]) => control);
    this.element = Object.assign(element("div.pager", first, previous, this.#place, next, last), { hidden: true });
  }

  /** @returns {{offset: number, limit: number}} */
  get query() {
    return { offset: this.#offset, limit: this.#size };
  }

  /** @returns {void} */
  rewind() {
    this.#offset = 0;
  }

  /**
   * @param {number} total
   * @returns {void}
   */
  show(total) {
    this.#total = total;
    const end = Math.min(total, this.#offset + this.#size);
    const [from, to, all] = [Math.min(end, this.#offset + 1), end, total].map((it) => it.toLocaleString("en"));
    const place = `${from}–${to} of ${all}`;
    if (this.#place.textContent !== place) this.#place.textContent = place;
    this.element.hidden = total <= this.#size && this.#offset === 0;
    for (const [control, target] of this.#moves) {
      const isHere = target() === this.#offset;
      // A disabled button would drop the keyboard's focus.
      if (isHere && control === document.activeElement) this.#place.focus({ preventScroll: true });
      control.toggleAttribute("disabled", isHere);
    }
  }

  /** @returns {number} */
  #last() {
    return Math.max(0, Math.ceil(this.#total / this.#size) - 1) * this.#size;
  }
}
