// @ts-check
// Adds a running log's new lines to its page. The lines there never have a gap, and a link leads on from each end.

import { patch } from "./patch.js";

/** How many lines the bot sends at once. */
const WINDOW = 1000;

/** More would make the browser slow. */
const MOST_LINES = 20_000;

/** @param {Element | null | undefined} row */
const numberOf = (row) => Number(row?.id.slice(1) ?? 0);

/** @param {Document} page */
const totalOf = (page) => Number(page.querySelector("[data-lines]")?.getAttribute("data-lines") ?? 0);

/** @param {Document} page */
const isComplete = (page) => page.querySelector("[data-complete]") !== null;

/**
 * @param {string} id Of a pager.
 * @param {boolean} hasLines
 * @param {number} from
 */
function link(id, hasLines, from) {
  document.getElementById(id)?.toggleAttribute("hidden", !hasLines);
  const button = document.querySelector(`#${id} a[rel]`);
  if (button instanceof HTMLAnchorElement) button.search = `from=${from}`;
}

export class GrowingLog {
  static find() {
    const lines = document.querySelector("#log #lines");
    return lines?.parentElement ? new GrowingLog(lines.parentElement, lines) : null;
  }

  /**
   * @param {Element} box It scrolls.
   * @param {Element} lines
   */
  constructor(box, lines) {
    this.box = box;
    this.lines = lines;
    this.mayFollow = box.matches(".following");
    this.isComplete = isComplete(document);
    /** The lines up to this one need not be fetched again. */
    this.read = this.last;
    if (this.mayFollow) box.scrollTop = box.scrollHeight;
  }

  get first() {
    return numberOf(this.lines.firstElementChild);
  }

  get last() {
    return numberOf(this.lines.lastElementChild);
  }

  /** Whether the reader watches the end, and is not selecting lines there. */
  get isFollowed() {
    const selection = getSelection();
    const isSelecting = selection?.isCollapsed === false && this.lines.contains(selection.anchorNode);
    const isAtEnd = this.box.scrollHeight - this.box.scrollTop - this.box.clientHeight < 10;
    return this.mayFollow && isAtEnd && !isSelecting;
  }

  /** @param {URL} url Of the page. */
  askForMore(url) {
    const total = totalOf(document);
    const isOutrun = this.isFollowed && total - this.last > MOST_LINES;
    const isFull = !this.isFollowed && this.read - this.first >= MOST_LINES;
    // A reader who reads on to the last line here must not be swept on to the log's end.
    if (isFull) this.mayFollow = false;
    const after = isOutrun ? total - WINDOW : isFull ? Number.MAX_SAFE_INTEGER : this.read;
    url.searchParams.set("more", String(after));
  }

  /**
   * @param {Document} fresh The answer to `askForMore`.
   * @returns {"more" | "done"} Whether more lines may be there to fetch at once.
   */
  takeLines(fresh) {
    const rows = [...fresh.querySelectorAll("#lines > div")];
    const isFollowed = this.isFollowed;
    if (numberOf(rows[0]) > this.last + 1) {
      if (!isFollowed) return "more";
      this.lines.replaceChildren();
    }
    for (const row of rows) {
      const shown = document.getElementById(row.id);
      if (shown) patch(shown, row);
      else this.lines.append(row);
    }
    if (isFollowed) this.dropOldest();
    link("earlier", this.first > 1, Math.max(this.first - WINDOW, 1));
    link("later", this.last < totalOf(fresh), this.last + 1);
    if (isFollowed) this.box.scrollTop = this.box.scrollHeight;

    // A complete log is read once more: its causes are marked now, and Jenkins has filled any gaps.
    if (isComplete(fresh) && !this.isComplete) {
      this.isComplete = true;
      this.read = Math.max(this.first - 1, 0);
      return "more";
    }
    const isWholeWindow = rows.length === WINDOW;
    this.read = Math.max(isWholeWindow ? numberOf(rows.at(-1)) : this.last, this.first - 1);
    return isWholeWindow ? "more" : "done";
  }

  dropOldest() {
    while (this.last - this.first >= MOST_LINES) this.lines.firstElementChild?.remove();
  }
}
