// @ts-check
// Keeps the reader's place through a change of the page. An element that has to move among its siblings loses the
// focus, the selection and its scroll position, and one that comes or goes shifts all that is below it.

/** @param {() => void} change */
export function keepingPlace(change) {
  const restorers = [noteFocus(), noteSelection(), noteInnerScrolls(), notePageScroll()];
  change();
  for (const restore of restorers) restore();
}

function noteFocus() {
  const focused = document.activeElement;
  return () => {
    if (focused instanceof HTMLElement && focused !== document.activeElement) focused.focus({ preventScroll: true });
  };
}

/** @param {Node} node */
const lengthOf = (node) => node.nodeValue?.length ?? node.childNodes.length;

function noteSelection() {
  const selection = getSelection();
  if (!selection || selection.isCollapsed) return () => {};
  const { anchorNode: start, anchorOffset, focusNode: end, focusOffset } = selection;
  return () => {
    if (!start?.isConnected || !end?.isConnected) return;
    if (selection.anchorNode === start && selection.focusNode === end) return;
    const startOffset = Math.min(anchorOffset, lengthOf(start));
    selection.setBaseAndExtent(start, startOffset, end, Math.min(focusOffset, lengthOf(end)));
  };
}

function noteInnerScrolls() {
  const boxes = [...document.querySelectorAll("[data-live] *")].filter((box) => box.scrollLeft || box.scrollTop);
  const places = boxes.map((box) => ({ box, left: box.scrollLeft, top: box.scrollTop }));
  return () => {
    for (const { box, left, top } of places) {
      if (box.scrollLeft !== left || box.scrollTop !== top) box.scrollTo(left, top);
    }
  };
}

/** @param {Element} element */
const topOf = (element) => element.getBoundingClientRect().top;

/** Most of what was in view stays where it was. At the very top, the reader is shown what comes in there. */
function notePageScroll() {
  if (scrollY === 0) return () => {};
  const heights = [1, 2, 3, 4, 5, 6, 7, 8, 9].map((tenths) => (innerHeight * tenths) / 10);
  const inView = heights.flatMap((height) => document.elementFromPoint(innerWidth / 3, height) ?? []);
  const marks = inView.map((element) => ({ element, top: topOf(element) })).filter(({ top }) => top >= 0);
  return () => {
    const shifts = marks.filter(({ element }) => element.isConnected).map(({ element, top }) => topOf(element) - top);
    shifts.sort((a, b) => a - b);
    const median = shifts[Math.floor(shifts.length / 2)];
    if (median) scrollBy(0, median);
  };
}
