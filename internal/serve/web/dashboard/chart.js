// Candles and volume as SVG. Each bar or gap has one slot, so nights take no room.

import { $, clock, day, el, number, placesOf, shape } from "./dom.js";

const SLOT = 8; // pixels
const TIME_AXIS = 18;
const VOLUME_SHARE = 0.18;
const UNMARKED = ["flat", "backfill"]; // flags that have a look of their own

let shown = [];
let pointed; // the slot under the pointer, counted from the right

export function drawChart(series, note) {
  const svg = $("#market svg");
  const { width, height } = svg.getBoundingClientRect();
  const prices = (entries) => entries.filter(isBar).flatMap((bar) => [bar.l, bar.h]);
  const places = Math.max(2, ...prices(series).map(placesOf));
  const right = width - 14 - 7 * number(Math.max(0, ...prices(series)), places).length;
  shown = series.slice(-Math.floor(right / SLOT));
  svg.onpointermove = ({ clientX }) => describe(Math.floor((right - clientX + svg.getBoundingClientRect().left) / SLOT));
  svg.onpointerleave = () => describe(undefined);
  describe(pointed);
  if (!shown.some(isBar)) {
    svg.replaceChildren(shape("foreignObject", { y: height / 2 - 20, width, height: height / 2 }, el("p", { class: "dim" }, note)));
    return;
  }

  const floor = height - TIME_AXIS;
  const [least, most] = [Math.min(...prices(shown)), Math.max(...prices(shown))];
  const margin = Math.max((most - least) / 16, 10 ** -places);
  const [low, high] = [least - margin, most + margin];
  const busiest = Math.max(...shown.filter(isBar).map((bar) => bar.v)) || 1;
  const scale = {
    floor,
    x: (i) => Math.round(right - (shown.length - i) * SLOT),
    y: (price) => (floor * (1 - VOLUME_SHARE) * (high - price)) / (high - low),
    tall: (volume) => (floor * VOLUME_SHARE * volume) / busiest,
  };
  const level = (price, kind, ...under) => {
    const y = scale.y(price);
    const label = shape("text", { x: right + 7, y: y + 4 }, number(Number(price.toFixed(places)), places));
    return shape("g", { class: kind }, shape("line", { x1: 0, x2: right, y1: y, y2: y }), ...under, label);
  };
  const last = shown.findLast(isBar).c;
  svg.replaceChildren(
    ...gridPrices(low, high, places).filter((price) => scale.y(price) > 6 && Math.abs(scale.y(price) - scale.y(last)) > 14).map((price) => level(price, "grid")),
    ...timeLabels(scale),
    ...shown.map((entry, i) => slot(entry, scale.x(i), scale)),
    level(last, "last", shape("rect", { x: right + 2, y: scale.y(last) - 9, width: width - right - 2, height: 18, rx: 3 })));
}

const isBar = (entry) => entry.t === "bar";

function gridPrices(low, high, places) {
  const rough = Math.max((high - low) / 7, 10 ** -places);
  const step = [1, 2, 5, 10].map((n) => n * 10 ** Math.floor(Math.log10(rough))).find((n) => n >= rough);
  const first = Math.ceil(low / step);
  return Array.from({ length: Math.floor(high / step) - first + 1 }, (_, i) => (first + i) * step);
}

function timeLabels({ x, floor }) {
  const labels = [];
  let labelledDay;
  for (let i = (shown.length + 10) % 15; i < shown.length; i += 15) {
    const { start, tf } = shown[i];
    const time = tf === "1d" ? "" : clock(start).slice(0, /m|h/.test(tf) ? 5 : 8);
    const text = day(start) === labelledDay ? time : `${day(start)} ${time}`;
    if (x(i) < 45) continue;
    labelledDay = day(start);
    labels.push(shape("text", { x: x(i) + SLOT / 2, y: floor + 14, "text-anchor": "middle" }, text));
  }
  return labels;
}

function slot(entry, x, { y, tall, floor }) {
  const area = shape("rect", { class: "slot", x, y: 0, width: SLOT, height: floor });
  if (!isBar(entry)) return shape("g", { class: "gap" }, area);
  const { o, h, l, c, v, f = [] } = entry;
  const middle = x + SLOT / 2 - 0.5;
  const column = { x: x + 1, width: SLOT - 3 };
  return shape("g", { class: ["bar", c < o ? "bad" : "good", ...f].join(" ") },
    area,
    shape("rect", { class: "volume", ...column, y: floor - tall(v), height: tall(v) }),
    shape("line", { x1: middle, x2: middle, y1: y(h), y2: y(l) }),
    shape("rect", { class: "body", ...column, y: y(Math.max(o, c)), height: Math.max(1, Math.abs(y(o) - y(c))) }),
    f.some((flag) => !UNMARKED.includes(flag)) && shape("circle", { cx: middle, cy: y(h) - 7, r: 2.5 }));
}

// describe spells out the entry under the pointer, or else the latest.
function describe(fromRight) {
  pointed = fromRight;
  const entry = shown[shown.length - 1 - pointed] ?? shown.at(-1);
  const parts = !entry ? [] : isBar(entry)
    ? [..."ohlcv"].map((key) => `${key.toUpperCase()}\u00a0${number(entry[key])}`).concat(entry.f ?? [])
    : [`to ${clock(entry.end)}`, `gap (${entry.reason})`, entry.v === undefined ? "volume unknown" : `${number(entry.v)} traded unseen`];
  $("#market figcaption").textContent = entry ? [`${day(entry.start)} ${clock(entry.start)}`, ...parts].join("\u2003") : "";
}
