// Candles and volume as SVG. Each bar or gap has one slot, so nights take no room.

import { DIGIT_WIDTH, footLabel, level, roundValues } from "./axes.js";
import { $, shape } from "./dom.js";
import { fixed, number, placesOf, zoneOf } from "./format.js";

const SLOT = 8; // pixels
const TIME_AXIS = 18;
const LABEL_EVERY = 15; // slots
const LABEL_MARGIN = 45; // pixels to the left of a time label's middle
const VOLUME_SHARE = 0.18;
const UNMARKED = ["flat", "backfill"]; // flags that have a look of their own

const svg = $("#market svg");
let shown = [];
let right = 0; // of the newest slot
let pointedEnd; // of the entry that was last pointed at or tapped

const isBar = (entry) => entry.t === "bar";
const pricesOf = (entries) => entries.filter(isBar).flatMap((bar) => [bar.l, bar.h]);

export function drawChart(series) {
  const { width, height } = svg.getBoundingClientRect();
  const places = Math.max(2, ...pricesOf(series).map(placesOf));
  right = width - 14 - DIGIT_WIDTH * number(Math.max(0, ...pricesOf(series)), places).length;
  shown = right < SLOT ? [] : series.slice(-Math.floor(right / SLOT));
  svg.replaceChildren(...(shown.some(isBar) ? plot(width, height, places) : []));
  describe();
}

function plot(width, height, places) {
  const floor = height - TIME_AXIS;
  const least = Math.min(...pricesOf(shown));
  const most = Math.max(...pricesOf(shown));
  const margin = Math.max((most - least) / 16, 10 ** -places);
  const low = least - margin;
  const high = most + margin;
  const busiest = Math.max(...shown.filter(isBar).map((bar) => bar.v)) || 1;
  const scale = {
    floor,
    x: (i) => Math.round(right - (shown.length - i) * SLOT),
    y: (price) => (floor * (1 - VOLUME_SHARE) * (high - price)) / (high - low),
    tall: (volume) => (floor * VOLUME_SHARE * volume) / busiest,
  };
  const last = shown.findLast(isBar).c;
  const lastY = scale.y(last);
  const hasRoom = (price) => scale.y(price) > 6 && Math.abs(scale.y(price) - lastY) > 14;
  const grid = roundValues(low, high, 7, 10 ** -places).filter(hasRoom);
  const tag = shape("rect", { x: right + 2, y: lastY - 9, width: width - right - 2, height: 18, rx: 3 });
  return [
    ...grid.map((price) => level({ kind: "grid", y: scale.y(price), right, label: fixed(price, places) })),
    ...timeLabels(scale),
    ...shown.map((entry, i) => slot(entry, scale.x(i), scale)),
    level({ kind: "last", y: lastY, right, label: fixed(last, places), behindLabel: tag }),
  ];
}

function timeLabels({ x, floor }) {
  const labels = [];
  let labelledDay;
  for (let i = (shown.length + 10) % LABEL_EVERY; i < shown.length; i += LABEL_EVERY) {
    if (x(i) < LABEL_MARGIN) continue;
    const { s, start, tf = "1s" } = shown[i];
    const zone = zoneOf(s);
    const day = zone.day(start);
    const time = tf === "1d" ? "" : zone.clock(start).slice(0, tf.endsWith("s") ? 8 : 5);
    labels.push(footLabel(x(i) + SLOT / 2, floor, day === labelledDay ? time : `${day} ${time}`));
    labelledDay = day;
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

// describe spells out the entry that was pointed at, or else the latest.
function describe() {
  const pointed = shown.findIndex(({ end }) => end === pointedEnd);
  svg.querySelectorAll(".slot").forEach((area, i) => area.classList.toggle("pointed", i === pointed));
  const entry = shown.at(pointed);
  $("#market figcaption").textContent = entry ? partsOf(entry).filter(Boolean).join("\u2003") : "";
}

function partsOf(entry) {
  const zone = zoneOf(entry.s);
  if (!isBar(entry)) {
    const volume = entry.v === undefined ? "volume unknown" : `${number(entry.v)} traded unseen`;
    return [`${zone.moment(entry.start)} to ${zone.moment(entry.end)}`, `gap (${entry.reason})`, volume];
  }
  const when = entry.tf === "1d" ? zone.date(entry.start) : zone.moment(entry.start);
  const keys = ["o", "h", "l", "c", "v", "oi"].filter((key) => key in entry);
  const figures = keys.map((key) => `${key.toUpperCase()}\u00a0${number(entry[key])}`);
  return [when, ...figures, ...(entry.f ?? []), entry.contract];
}

function pointAt({ clientX }) {
  const fromRight = Math.floor((right - clientX + svg.getBoundingClientRect().left) / SLOT);
  pointedEnd = shown[shown.length - 1 - fromRight]?.end;
  describe();
}

svg.addEventListener("pointerdown", pointAt);
svg.addEventListener("pointermove", pointAt);
svg.addEventListener("pointerleave", ({ pointerType }) => {
  if (pointerType === "touch") return; // a finger leaves as soon as it has tapped
  pointedEnd = undefined;
  describe();
});
