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

function scrolledBoxes() {
  return [...document.querySelectorAll("[data-live] *")].filter((box) => box.scrollLeft || box.scrollTop);
}

function noteInnerScrolls() {
  const places = scrolledBoxes().map((box) => ({ box, left: box.scrollLeft, top: box.scrollTop }));
  return () => {
    for (const { box, left, top } of places) {
      if (box.scrollLeft !== left || box.scrollTop !== top) box.scrollTo(left, top);
    }
  };
}

/** @param {Element} element */
const topOf = (element) => element.getBoundingClientRect().top;

/** @param {Element} element */
const startsInView = (element) => topOf(element) >= 0 && topOf(element) < innerHeight;

/**
 * What the reader has focused, selected or scrolled, or else a sample of what is in view. A reader who only looks at
 * the very top has none, and is shown what comes in there.
 */
function landmarks() {
  const selected = getSelection()?.isCollapsed === false ? getSelection()?.anchorNode?.parentElement : null;
  const used = [document.querySelector(":focus"), selected, ...scrolledBoxes()];
  const usedInView = used.flatMap((element) => element ?? []).filter(startsInView);
  if (usedInView.length > 0 || scrollY === 0) return usedInView;
  const heights = [1, 2, 3, 4, 5, 6, 7, 8, 9].map((tenths) => (innerHeight * tenths) / 10);
  return heights.flatMap((height) => document.elementFromPoint(innerWidth / 3, height) ?? []).filter(startsInView);
}

/** Most of the landmarks stay where they were in the window. */
function notePageScroll() {
  const marks = landmarks().map((element) => ({ element, top: topOf(element) }));
  return () => {
    const shifts = marks.filter(({ element }) => element.isConnected).map(({ element, top }) => topOf(element) - top);
    shifts.sort((a, b) => a - b);
    const median = shifts[Math.floor(shifts.length / 2)];
    if (median) scrollBy(0, median);
  };
}
