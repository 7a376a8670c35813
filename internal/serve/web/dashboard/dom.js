// Building and updating elements. Strings only ever become text nodes, never markup.

export const $ = (selector) => document.querySelector(selector);

function fill(node, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) node.setAttribute(name, value);
  node.append(...children.filter(Boolean));
  return node;
}

// el and shape make HTML and SVG elements. They skip a child that is false, empty or undefined.
export const el = (tag, attributes = {}, ...children) => fill(document.createElement(tag), attributes, children);

export const shape = (tag, attributes = {}, ...children) =>
  fill(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);

// symbolName breaks after the exchange if it must, so that a strike stays in one piece.
export function symbolName(symbol) {
  const nameAt = symbol.indexOf(".") + 1;
  return el("span", {}, symbol.slice(0, nameAt), el("wbr"), symbol.slice(nameAt));
}

export const noteRow = (text, tone = "dim") => el("tr", {}, el("td", { class: `note ${tone}`, colspan: 5 }, text));

// figure is one entry of a description list.
export const figure = (label, ...value) => el("div", {}, el("dt", {}, label), el("dd", {}, ...value));

// withShare gives the style sheet a fraction to draw.
export function withShare(node, share) {
  node.style.setProperty("--share", `${100 * Math.min(share, 1)}%`);
  return node;
}

// say fills a note. It leaves an unchanged one alone, which a screen reader would read again.
export function say(node, text, tone) {
  show(node, text ? [el("span", { class: tone }, text)] : []);
}

// show makes nodes the children of parent. An old child of the same kind and data-key is
// changed in place, so that focus, selection and a click in progress survive each refresh.
export function show(parent, nodes) {
  const focused = document.activeElement;
  reconcile(parent, nodes);
  if (document.activeElement !== focused) focused.focus({ preventScroll: true }); // moving an element blurs it
}

const identityOf = (node) => `${node.nodeName} ${node.dataset?.key}`;

function reconcile(parent, nodes) {
  const spare = Map.groupBy(parent.childNodes, identityOf);
  const children = nodes.map((node) => update(spare.get(identityOf(node))?.shift(), node));
  for (const unused of [...spare.values()].flat()) unused.remove();
  children.forEach((child, i) => {
    if (parent.childNodes[i] !== child) parent.insertBefore(child, parent.childNodes[i] ?? null);
  });
}

// update makes old look like node, and returns whichever is to be on the page.
function update(old, node) {
  if (!old) return node;
  if (old.isEqualNode(node)) return old;
  if (node.nodeType === Node.TEXT_NODE) {
    old.data = node.data;
    return old;
  }
  for (const name of old.getAttributeNames()) {
    if (!node.hasAttribute(name)) old.removeAttribute(name);
  }
  for (const { name, value } of node.attributes) {
    if (name === "style") old.style.cssText = value; // the page's content policy forbids setting it as an attribute
    else old.setAttribute(name, value);
  }
  reconcile(old, [...node.childNodes]);
  return old;
}

// oncePerFrame returns a function that has draw called before the next frame, however often it is asked.
export function oncePerFrame(draw) {
  let frame;
  return () => {
    cancelAnimationFrame(frame);
    frame = requestAnimationFrame(draw);
  };
}
