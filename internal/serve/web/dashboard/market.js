// The chosen symbol: its subscription, its series and its book. The choice
// lives in the address, so it survives a reload and can be bookmarked.

import { drawChart } from "./chart.js";
import { $, el, noteRow, number, placesOf, show, withShare } from "./dom.js";

const TIMEFRAMES = ["1s", "5s", "15s", "30s", "1m", "3m", "5m", "10m", "15m", "30m", "1h", "1d"];
const BARS = 150;
const RETRY_MS = 5_000; // for a symbol that is unavailable

export function chosen() {
  const params = new URLSearchParams(location.hash.slice(1));
  return { symbol: params.get("symbol") ?? "", tf: TIMEFRAMES.find((tf) => tf === params.get("tf")) ?? "1m" };
}

export const linkTo = (change) => `#${new URLSearchParams({ ...chosen(), ...change })}`;

export function followMarket(gateway) {
  let view = {};
  let drawing = false;

  function draw() {
    if (drawing) return;
    drawing = true;
    requestAnimationFrame(() => {
      drawing = false;
      drawChart(view.series, view.note);
      show($("#book tbody"), view.book ? bookRows(view.book) : [noteRow(view.bookNote)]);
    });
  }

  function refuse({ ch, code, reason }) {
    const refused = view;
    if (code === "unavailable" && !ch) setTimeout(() => view === refused && subscribe(), RETRY_MS);
    Object.assign(view, { book: undefined, bookNote: ch === "book" ? reason : "" }, ch !== "book" && { note: reason, series: [] });
    draw();
  }

  function subscribe() {
    const { symbol, tf } = chosen();
    const old = view;
    const mine = (view = { asked: symbol, tf, series: [], note: symbol ? "Loading…" : "Choose a symbol from the quotes." });
    $("#market h2").textContent = symbol || "Chart";
    for (const button of $("#market nav").children) button.ariaPressed = button.textContent === tf;
    // A change of timeframe takes the new one before it drops the old, so the recording stays whole.
    if (old.asked && old.asked !== symbol) gateway.send({ t: "unsub", symbols: [old.asked] });
    if (symbol) {
      gateway.send({ t: "sub", symbols: [symbol], ch: ["bar", "book"], tf, history: BARS }, (ack) => {
        if (view !== mine) return;
        view.symbol = ack.symbols?.[0];
        (ack.t === "error" ? [ack] : ack.rejected)?.forEach(refuse);
      });
    }
    if (old.asked === symbol && symbol && old.tf !== tf) gateway.send({ t: "unsub", symbols: [symbol], tf: old.tf });
    draw();
  }

  function add(entry) {
    if (entry.s !== view.symbol || (entry.tf ?? "1s") !== view.tf || entry.end <= view.series.at(-1)?.end) return;
    const kept = entry.t === "gap" ? view.series.filter((older) => older.start < entry.start) : view.series;
    view.series = [...kept, entry].slice(-BARS);
    draw();
  }

  for (const tf of TIMEFRAMES) {
    const button = el("button", {}, tf);
    button.addEventListener("click", () => (location.hash = linkTo({ tf })));
    $("#market nav").append(button);
  }
  gateway.on("welcome", subscribe);
  gateway.on("bar", add);
  gateway.on("gap", add);
  gateway.on("dropped", (dropped) => dropped.s === view.symbol && refuse(dropped));
  gateway.on("live", () => {
    if (view.symbol) view.note = "No bar has closed yet.";
    draw();
  });
  gateway.on("book", (book) => {
    if (book.s === view.symbol) view.book = book;
    draw();
  });
  addEventListener("hashchange", subscribe);
  addEventListener("resize", draw);
  subscribe();
}

function bookRows({ bids, asks, stale }) {
  if (stale) return [noteRow("Resynchronising…")];
  const levels = [...bids, ...asks];
  const largest = Math.max(...levels.map(([, size]) => size));
  const places = [0, 1].map((column) => Math.max(...levels.map((level) => placesOf(level[column]))));
  const side = (tone) => ([price, size]) =>
    withShare(el("tr", { class: `level ${tone}` }, el("td", {}, number(price, places[0])), el("td", { class: "number" }, number(size, places[1]))), size / largest);
  return [...asks.toReversed().map(side("bad")), ...bids.map(side("good"))];
}
