// Building and formatting. Strings only ever become text nodes, never markup.

export const $ = (selector) => document.querySelector(selector);

function fill(node, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) node.setAttribute(name, value);
  node.append(...children.filter(Boolean));
  return node;
}

export const el = (tag, attributes = {}, ...children) => fill(document.createElement(tag), attributes, children);

export const shape = (tag, attributes = {}, ...children) =>
  fill(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);

// withShare gives the style sheet a fraction to draw.
export function withShare(node, share) {
  node.style.setProperty("--share", `${100 * Math.min(share, 1)}%`);
  return node;
}

// show makes nodes the children of parent. Those that stay are changed in place,
// so that focus, selection and a click in progress survive each refresh.
export function show(parent, nodes) {
  nodes.forEach((node, i) => {
    const old = parent.childNodes[i];
    if (!old) parent.append(node);
    else if (old.isEqualNode(node)) return;
    else if (old.cloneNode().isEqualNode(node.cloneNode())) show(old, [...node.childNodes]);
    else old.replaceWith(node);
  });
  while (parent.childNodes.length > nodes.length) parent.lastChild.remove();
}

export const noteRow = (text) => el("tr", {}, el("td", { class: "note", colspan: 4 }, text));

const formats = [];

// number writes n with at least the given decimal places, and all that it has.
export function number(n, places = 0) {
  if (n === undefined) return "";
  places = Math.max(places, placesOf(n));
  formats[places] ??= new Intl.NumberFormat("en-US", { minimumFractionDigits: places, maximumFractionDigits: places });
  return formats[places].format(n);
}

export function placesOf(n) {
  const [digits, exponent] = n.toExponential().split("e");
  return Math.min(20, Math.max(0, (digits.split(".")[1] ?? "").length - exponent));
}

export const compact = new Intl.NumberFormat("en-US", { notation: "compact", maximumSignificantDigits: 3 }).format;
export const clock = new Intl.DateTimeFormat("en-GB", { timeStyle: "medium" }).format;
export const day = new Intl.DateTimeFormat("en-GB", { day: "numeric", month: "short" }).format;

export function duration(ms) {
  const [size, unit] = [[864e5, "d"], [36e5, "h"], [6e4, "min"]].find(([size]) => ms >= 2 * size) ?? [1e3, "s"];
  return `${Math.max(0, Math.floor(ms / size))} ${unit}`;
}
