// The table of quotes. It peeks at what others hold, so that it never keeps a
// symbol subscribed or takes capacity from a strategy.

import { canonical, chosen, linkTo } from "./choice.js";
import { $, el, say, show, symbolName } from "./dom.js";
import { compact, duration, fixed, number } from "./format.js";
import { Search } from "./search.js";

const ROWS = 200;
const OLD_MS = 60_000; // a price of this age is shown with it

const query = () => canonical($("#quotes input").value);

export class QuoteTable {
  #monitor;
  #search;
  #held = [];
  #feeders = new Map(); // by symbol, if any market has several venues
  #quotes = new Map();

  constructor(monitor, feed) {
    this.#monitor = monitor;
    this.#search = new Search(feed, () => this.draw());
    $("#quotes input").addEventListener("input", () => {
      this.#search.follow(query());
      this.draw();
      this.#peek();
    });
  }

  follow(venues) {
    const markets = new Set(venues.map(({ market }) => market));
    const feeders = venues.flatMap(({ venue, symbols }) => symbols.map((symbol) => [symbol, venue]));
    this.#feeders = new Map(markets.size < venues.length ? feeders : []);
    this.#held = venues.flatMap((venue) => venue.symbols).sort(); // so that a failover moves no row
    this.#peek();
  }

  draw() {
    const matching = this.#matching();
    const listed = matching.slice(0, ROWS);
    const rows = [
      ...listed.map((symbol) => quoteRow(symbol, this.#quotes.get(symbol) ?? {}, this.#feeders.get(symbol))),
      ...this.#search.results.filter(({ symbol }) => !listed.includes(symbol)).map(foundRow),
    ];
    const cutShort = matching.length > ROWS || this.#search.more;
    $("#quotes h2 span").textContent = number(this.#held.length);
    $("#feeder").hidden = this.#feeders.size === 0;
    say($("#quotes .notice"), ...this.#notice(rows, cutShort));
    show($("#quotes tbody"), rows);
  }

  #notice(rows, cutShort) {
    const { state, failure } = this.#search;
    if (state === "failed") return [`Could not search: ${failure}. Trying again.`, "warn"];
    if (cutShort) return ["Only some are listed: narrow the search.", "dim"];
    if (rows.length) return [];
    if (state === "idle") return ["No symbol is held. Start a strategy, or search for one.", "dim"];
    return [state === "asking" ? "Searching…" : "Nothing matches.", "dim"];
  }

  #matching() {
    const text = query();
    return this.#held.filter((symbol) => symbol.includes(text));
  }

  #peek() {
    this.#monitor.send({ t: "peek", symbols: this.#matching().slice(0, ROWS) }, ({ quotes = [] }) => {
      this.#quotes = new Map(quotes.map((quote) => [quote.s, quote]));
      this.draw();
    });
  }
}

// Choosing another symbol closes the chain, which would otherwise take dozens more unasked.
function link(symbol) {
  const href = linkTo(symbol === chosen().symbol ? {} : { symbol, expiry: "" });
  return el("a", { href }, symbolName(symbol));
}

const row = (symbol, ...cells) => el("tr", { "data-key": symbol, class: symbol === chosen().symbol ? "chosen" : "" }, ...cells);

function foundRow({ symbol, description }) {
  return row(symbol, el("td", { class: "text", colspan: 5 }, link(symbol), el("small", { class: "dim" }, description)));
}

function quoteRow(symbol, { last, prev_close, volume, age }, feeder) {
  return row(symbol,
    el("td", { class: "text" }, link(symbol)),
    el("td", { class: "number" }, number(last, 2), age >= OLD_MS && el("small", { class: "dim" }, `${duration(age)} ago`)),
    changeCell(last, prev_close),
    el("td", { class: "number wide dim" }, compact(volume)),
    feeder && el("td", { class: "wide dim" }, feeder));
}

// changeCell takes its sign and colour from the rounded figure, since that is all that a reader sees.
function changeCell(last, previous) {
  if (!last || !previous) return el("td");
  const percent = Number((100 * (last / previous - 1)).toFixed(2));
  if (percent > 0) return el("td", { class: "number good" }, `+${fixed(percent, 2)}%`);
  return el("td", { class: `number ${percent < 0 ? "bad" : "dim"}` }, `${fixed(percent, 2)}%`);
}
