// The smile and the open interest of a chain, by strike, as SVG.

import { DIGIT_WIDTH, footLabel, level, roundValues } from "./axes.js";
import { modelledLeg } from "./chain-table.js";
import { shape, show } from "./dom.js";
import { compact, fixed, number } from "./format.js";

const STRIKE_AXIS = 18; // pixels
const VALUE_AXIS = 46;
const HEADROOM = 8;
const COLUMN_MAX = 14;

export function drawSmile(svg, chain) {
  const points = chain.rows.map((row) => ({ strike: row.strike, iv: modelledLeg(row)?.iv }));
  const ivs = points.map(({ iv }) => iv).filter(Boolean);
  if (!ivs.length) {
    showNothing(svg, "No strike has an IV yet.");
    return;
  }
  const margin = Math.max((Math.max(...ivs) - Math.min(...ivs)) / 10, 0.2);
  const { x, y, axes, forwardLine } = frame(svg, chain, Math.min(...ivs) - margin, Math.max(...ivs) + margin, { finest: 0.1, label: (iv) => fixed(iv, 1) });
  const line = (run) => shape("polyline", { points: run.map(({ strike, iv }) => `${x(strike)},${y(iv)}`).join(" ") });
  const dot = ({ strike, iv }) => shape("circle", { cx: x(strike), cy: y(iv), r: 2.5 }, shape("title", {}, `${number(strike)}: ${fixed(iv, 2)}%`));
  const runs = runsWithIV(points);
  show(svg, [axes, shape("g", { class: "curve" }, ...runs.map(line), ...runs.flat().map(dot)), forwardLine]);
}

// runsWithIV breaks the line at a strike that has none, so that it suggests no value there.
function runsWithIV(points) {
  const runs = [[]];
  for (const point of points) {
    if (point.iv) runs.at(-1).push(point);
    else runs.push([]);
  }
  return runs.filter((run) => run.length);
}

export function drawInterest(svg, chain) {
  const largest = Math.max(0, ...chain.rows.flatMap(({ call, put }) => [call?.oi ?? 0, put?.oi ?? 0]));
  if (!largest) {
    showNothing(svg, "No open interest is known yet.");
    return;
  }
  const { x, y, axes, forwardLine, spacing } = frame(svg, chain, 0, largest, { finest: 1, label: compact });
  const width = Math.min(0.4 * spacing, COLUMN_MAX);
  const column = (kind, leg, left) =>
    leg?.oi && shape("rect", { class: kind, x: left, width, y: y(leg.oi), height: y(0) - y(leg.oi) }, shape("title", {}, `${leg.s}: ${number(leg.oi)}`));
  const columns = chain.rows.flatMap(({ strike, call, put }) => [column("call", call, x(strike) - width), column("put", put, x(strike))]);
  show(svg, [axes, shape("g", {}, ...columns), forwardLine]);
}

function showNothing(svg, why) {
  show(svg, [shape("text", { x: "50%", y: "50%", "text-anchor": "middle" }, why)]);
}

// frame returns the scales of a plot, its axes, a line at the forward, and the
// pixels between the closest strikes. Strikes lie to scale, since their steps can be uneven.
function frame(svg, { rows, forward }, low, high, { finest, label }) {
  const { width, height } = svg.getBoundingClientRect();
  const right = Math.max(width - VALUE_AXIS, 1); // it has no width while the page is hidden
  const floor = height - STRIKE_AXIS;
  const strikes = rows.map(({ strike }) => strike);
  const steps = strikes.slice(1).map((strike, i) => strike - strikes[i]);
  const step = steps.length ? Math.min(...steps) : 1;
  const first = strikes[0] - step / 2;
  const last = strikes.at(-1) + step / 2;
  const x = (strike) => (right * (strike - first)) / (last - first);
  const y = (value) => floor - ((floor - HEADROOM) * (value - low)) / (high - low);

  const labelWidth = DIGIT_WIDTH * (number(strikes.at(-1)).length + 2);
  const labelled = roundValues(first, last, right / labelWidth, step).filter((strike) => x(strike) > labelWidth / 2);
  const axes = shape("g", {},
    ...roundValues(low, high, 5, finest).map((value) => level({ kind: "grid", y: y(value), right, label: label(value) })),
    ...labelled.map((strike) => footLabel(x(strike), floor, number(Number(strike.toFixed(4))))));
  const inView = first < forward && forward < last;
  const forwardLine = shape("g", { class: "forward" }, inView && shape("line", { x1: x(forward), x2: x(forward), y1: 0, y2: floor }));
  return { x, y, axes, forwardLine, spacing: x(first + step) };
}
