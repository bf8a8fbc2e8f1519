// @ts-check
// Makes a part of the page like a fresh copy of it. Nodes are changed where they stand, and not replaced, so that they
// keep what the reader has done to them.

/**
 * What makes a fresh node the same as a shown one, with the surest sign first. Without an id, that is the very same
 * content, or else the same first link or heading, or else the same kind.
 * @type {((node: Node) => string)[]}
 */
const SIGNS = [
  (node) => (node instanceof Element ? node.outerHTML : `${node.nodeName} ${node.nodeValue}`),
  (node) => `${kindOf(node)} ${labelOf(node)}`,
  (node) => `${kindOf(node)} ${node instanceof Element && node.className}`,
  kindOf,
];

/** @param {Node} node */
function kindOf(node) {
  return `${node.nodeName} ${node instanceof Element && node.id}`;
}

/** @param {Node} node */
function labelOf(node) {
  if (!(node instanceof Element)) return "";
  const label = node.matches("a[href]") ? node : node.querySelector("a[href], summary, h2, h3");
  return label?.getAttribute("href") ?? label?.firstChild?.textContent ?? node.className;
}

/**
 * @param {Node} shown
 * @param {Node} fresh Of the same kind. It is left as it is.
 */
export function patch(shown, fresh) {
  if (shown.isEqualNode(fresh)) return;
  if (shown instanceof CharacterData && fresh instanceof CharacterData) patchText(shown, fresh.data);
  if (shown instanceof Element && fresh instanceof Element) {
    patchAttributes(shown, fresh);
    patchChildren(shown, fresh);
  }
}

/**
 * Replaces only what differs, so that a selection before or after it stays.
 * @param {CharacterData} shown
 * @param {string} text
 */
function patchText(shown, text) {
  const shortest = Math.min(shown.length, text.length);
  let start = 0;
  while (start < shortest && shown.data[start] === text[start]) start += 1;
  let end = 0;
  while (start + end < shortest && shown.data.at(-1 - end) === text.at(-1 - end)) end += 1;
  shown.replaceData(start, shown.length - start - end, text.slice(start, text.length - end));
}

/**
 * @param {Element} shown
 * @param {Element} fresh
 */
function patchAttributes(shown, fresh) {
  const names = new Set([...shown.getAttributeNames(), ...fresh.getAttributeNames()]);
  // Whether details are open is up to the reader.
  names.delete("open");
  for (const name of names) {
    const value = fresh.getAttribute(name);
    if (value === null) shown.removeAttribute(name);
    else if (value !== shown.getAttribute(name)) shown.setAttribute(name, value);
  }
}

/**
 * @param {Element} shown
 * @param {Element} fresh
 */
function patchChildren(shown, fresh) {
  const { partners, leftOver } = pair([...shown.childNodes], [...fresh.childNodes]);
  for (const node of leftOver) node.remove();
  let next = shown.firstChild;
  for (const wanted of fresh.childNodes) {
    const node = partners.get(wanted) ?? document.importNode(wanted, true);
    patch(node, wanted);
    // Where only text is in an element's way, the text moves.
    const isNextElement = node instanceof Element && next instanceof Text && next.nextElementSibling === node;
    if (node === next || isNextElement) next = node.nextSibling;
    else shown.insertBefore(node, next);
  }
}

/**
 * Gives the shown node that each fresh one is, if any, and the shown nodes that are no longer wanted.
 * @param {ChildNode[]} shown
 * @param {ChildNode[]} fresh
 */
function pair(shown, fresh) {
  /** @type {Map<ChildNode, ChildNode>} */
  const partners = new Map();
  const leftOver = new Set(shown);
  for (const signOf of SIGNS) {
    /** @type {Map<string, ChildNode[]>} */
    const candidates = new Map();
    for (const node of leftOver) {
      const sign = signOf(node);
      if (!candidates.has(sign)) candidates.set(sign, []);
      candidates.get(sign)?.push(node);
    }
    for (const node of fresh.filter((it) => !partners.has(it))) {
      const partner = candidates.get(signOf(node))?.shift();
      if (!partner) continue;
      partners.set(node, partner);
      leftOver.delete(partner);
    }
  }
  return { partners, leftOver };
}
