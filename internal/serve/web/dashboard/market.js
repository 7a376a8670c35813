// The chosen symbol's candles and book.

import { drawChart } from "./chart.js";
import { linkTo, TIMEFRAMES } from "./choice.js";
import { $, el, noteRow, oncePerFrame, say, show, withShare } from "./dom.js";
import { number, placesOf } from "./format.js";
import { Subscription } from "./subscription.js";

const BARS = 150;
const HISTORY_RETRY_MS = 30_000; // at the longest: each attempt may spend a REST call

export class MarketPanel {
  #bars;
  #books;
  #choice;
  #series = [];
  #past = []; // of the latest request; it replaces the series once it is whole
  #liveID; // the subscription whose past has ended
  #historyFailure;
  #book;
  #redraw = oncePerFrame(() => this.#draw());

  constructor(gateway) {
    this.#bars = new Subscription(gateway, "bar", () => {
      this.#past = [];
      this.#redraw();
    });
    this.#books = new Subscription(gateway, "book", () => {
      this.#book = undefined;
      this.#redraw();
    });
    gateway.on("bar", (bar) => this.#add(bar));
    gateway.on("gap", (gap) => this.#add(gap));
    gateway.on("live", (live) => this.#goLive(live));
    gateway.on("book", (book) => {
      if (book.s === this.#books.symbol) this.#book = book;
      this.#redraw();
    });
    gateway.on("status", ({ state }) => {
      if (state === "live" && this.#historyFailure) this.#bars.renewNow(); // as after a login
    });
    for (const tf of TIMEFRAMES) {
      const button = el("button", {}, tf);
      button.addEventListener("click", () => location.assign(linkTo({ tf })));
      $("#market nav").append(button);
    }
    new ResizeObserver(this.#redraw).observe($("#market svg"));
  }

  follow({ symbol, tf }) {
    this.#choice = { symbol, tf };
    $("#market h2").textContent = symbol || "Chart";
    for (const button of $("#market nav").children) button.ariaPressed = button.textContent === tf;
    this.#books.follow(symbol ? { symbol } : undefined);
    const changed = this.#bars.follow(symbol ? { symbol, tf, history: BARS } : undefined);
    if (changed) {
      this.#series = [];
      this.#historyFailure = undefined;
    }
    this.#redraw();
  }

  askAgain() {
    if (this.#bars.trouble || this.#historyFailure) this.#bars.renewNow();
    if (this.#books.trouble) this.#books.renewNow();
  }

  get #isLive() {
    return this.#bars.symbol !== undefined && this.#liveID === this.#bars.id;
  }

  #add(entry) {
    if (entry.s !== this.#bars.symbol || (entry.tf ?? "1s") !== this.#choice.tf) return;
    if (entry.id === this.#bars.id) {
      this.#past = appended(this.#past, entry);
    } else if (this.#isLive) {
      this.#series = appended(this.#series, entry);
      this.#redraw();
    }
  }

  #goLive({ id, failed }) {
    if (id !== this.#bars.id || !this.#bars.symbol) return;
    this.#liveID = id;
    this.#series = this.#past;
    this.#historyFailure = failed?.[this.#bars.symbol];
    if (this.#historyFailure) this.#bars.renewLater(HISTORY_RETRY_MS);
    this.#redraw();
  }

  #draw() {
    say($("#market .notice"), ...this.#notice());
    drawChart(this.#series);
    show($("#book tbody"), this.#bookRows());
  }

  #notice() {
    if (!this.#choice.symbol) return ["Choose a symbol from the quotes.", "dim"];
    if (this.#bars.trouble) return [this.#bars.trouble, "warn"];
    if (this.#historyFailure) return [`History failed: ${this.#historyFailure}. Trying again.`, "warn"];
    if (this.#series.some(({ t }) => t === "bar")) return [];
    return [this.#isLive ? "No bar has closed yet." : "Loading…", "dim"];
  }

  #bookRows() {
    if (!this.#choice.symbol || this.#bars.trouble) return []; // the notice says why
    if (this.#books.trouble) return [noteRow(this.#books.trouble)];
    if (!this.#book) return [noteRow("No book has come yet.")];
    if (this.#book.stale) return [noteRow("The book is out of date. Waiting for the venue.", "warn")];
    return levelRows(this.#book);
  }
}

// appended returns the series with one more entry. A gap supersedes the bars inside it.
function appended(series, entry) {
  if (entry.end <= series.at(-1)?.end) return series;
  const kept = entry.t === "gap" ? series.filter((older) => older.start < entry.start) : series;
  return [...kept, entry].slice(-BARS);
}

function levelRows({ bids, asks }) {
  const levels = [...bids, ...asks];
  if (!levels.length) return [noteRow("The book is empty.")];
  const largest = Math.max(...levels.map(([, size]) => size));
  const pricePlaces = Math.max(...levels.map(([price]) => placesOf(price)));
  const sizePlaces = Math.max(...levels.map(([, size]) => placesOf(size)));
  const row = ([price, size], tone) => {
    const cells = [el("td", {}, number(price, pricePlaces)), el("td", { class: "number" }, number(size, sizePlaces))];
    return withShare(el("tr", { class: `level ${tone}` }, ...cells), size / largest);
  };
  return [...asks.toReversed().map((ask) => row(ask, "bad")), ...bids.map((bid) => row(bid, "good"))];
}
