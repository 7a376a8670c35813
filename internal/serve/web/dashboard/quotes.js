// The table of quotes. It peeks at what others hold, so that it never keeps a
// symbol subscribed or takes capacity from a strategy.

import { $, compact, el, noteRow, number, show } from "./dom.js";
import { chosen, linkTo } from "./market.js";

const ROWS = 200;
const TYPING_MS = 300;

export class QuoteTable {
  #gateway;
  #held = [];
  #feeders = new Map(); // by symbol, where a market has several venues
  #found = []; // instruments that match the search, held or not
  #typing;

  constructor(gateway) {
    this.#gateway = gateway;
    addEventListener("hashchange", () => this.refresh());
    $("#quotes input").addEventListener("input", () => {
      this.#found = [];
      this.refresh();
      clearTimeout(this.#typing);
      this.#typing = setTimeout(() => this.#search(query()), TYPING_MS);
    });
  }

  follow(venues) {
    const shared = venues.filter((venue) => venues.some((other) => other !== venue && other.market === venue.market));
    this.#feeders = new Map(shared.flatMap(({ venue, symbols }) => symbols.map((symbol) => [symbol, venue])));
    this.#held = venues.flatMap((venue) => venue.symbols).sort(); // so that a failover moves no row
    this.refresh();
  }

  refresh() {
    const held = this.#held;
    const matching = held.filter((symbol) => symbol.includes(query()));
    const symbols = matching.slice(0, ROWS);
    this.#gateway.send({ t: "peek", symbols }, ({ quotes = [] }) => {
      const bySymbol = new Map(quotes.map((quote) => [quote.s, quote]));
      const rows = [
        ...symbols.map((symbol) => quoteRow(symbol, bySymbol.get(symbol) ?? {}, this.#feeders.get(symbol))),
        ...this.#found.filter(({ symbol }) => !symbols.includes(symbol)).map(foundRow),
      ];
      if (matching.length > ROWS) rows.push(noteRow(`${number(matching.length - ROWS)} more: search to narrow the list.`));
      if (!rows.length) rows.push(noteRow(query() ? "Nothing matches." : "No symbol is held. Start a strategy, or search for one."));
      $("#quotes h2 span").textContent = number(held.length);
      show($("#quotes tbody"), rows);
    });
  }

  #search(text) {
    if (!text) return;
    this.#gateway.send({ t: "search", query: text }, ({ results = [] }) => {
      if (text !== query()) return;
      this.#found = results;
      this.refresh();
    });
  }
}

const query = () => $("#quotes input").value.trim().toUpperCase().replace(":", ".");

const row = (symbol, ...cells) =>
  el("tr", { class: symbol === chosen().symbol ? "chosen" : "" }, el("td", { title: symbol }, el("a", { href: linkTo({ symbol }) }, symbol)), ...cells);

const foundRow = ({ symbol, description = "" }) => row(symbol, el("td", { class: "fill dim", colspan: 3, title: description }, description));

function quoteRow(symbol, { last, prev_close, volume }, feeder) {
  const change = last && prev_close ? 100 * (last / prev_close - 1) : undefined;
  return row(symbol,
    el("td", { class: "number" }, number(last, 2)),
    el("td", { class: `number ${change < 0 ? "bad" : "good"}` }, change !== undefined && `${change < 0 ? "" : "+"}${change.toFixed(2)}%`),
    el("td", { class: "number wide dim" }, volume !== undefined && compact(volume)),
    feeder && el("td", { class: "wide dim", title: "The broker that feeds it" }, feeder));
}
