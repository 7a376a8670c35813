// What the charts share.

import { shape } from "./dom.js";

export const DIGIT_WIDTH = 7; // pixels that a character of a label takes, at most

// roundValues returns about count multiples of 1, 2 or 5 from low to high, at least finest apart.
export function roundValues(low, high, count, finest) {
  const rough = Math.max((high - low) / count, finest);
  const magnitude = 10 ** Math.floor(Math.log10(rough));
  const step = [1, 2, 5, 10].map((n) => n * magnitude).find((n) => n >= rough);
  const first = Math.ceil(low / step);
  return Array.from({ length: Math.floor(high / step) - first + 1 }, (_, i) => (first + i) * step);
}

// level draws a line across the plot, with its label in the margin on the right.
export function level({ kind, y, right, label, behindLabel }) {
  return shape("g", { class: kind },
    shape("line", { x1: 0, x2: right, y1: y, y2: y }),
    behindLabel,
    shape("text", { x: right + 7, y: y + 4 }, label));
}

export const footLabel = (x, floor, text) => shape("text", { x, y: floor + 14, "text-anchor": "middle" }, text);
