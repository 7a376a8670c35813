// The options on the chosen symbol. A chain holds dozens of symbols, so it opens only once an expiry is chosen.

import { showChainTable } from "./chain-table.js";
import { drawInterest, drawSmile } from "./chain-plots.js";
import { linkTo } from "./choice.js";
import { $, el, oncePerFrame, say, show } from "./dom.js";
import { zoneOf } from "./format.js";
import { OptionList } from "./options.js";
import { Subscription } from "./subscription.js";

const STRIKES = 10; // on each side of the money
const NEAREST = "1";

export class ChainPanel {
  #options;
  #subscription;
  #expiry = "";
  #chain;
  #redraw = oncePerFrame(() => this.#draw());

  constructor(gateway) {
    this.#options = new OptionList(gateway, () => this.#subscribe());
    this.#subscription = new Subscription(gateway, "chain", () => {
      this.#chain = undefined;
      this.#redraw();
    });
    gateway.on("chain", (chain) => {
      if (chain.id === this.#subscription.id) this.#chain = chain;
      this.#redraw();
    });
    $("#chain select").addEventListener("change", ({ target }) => location.assign(linkTo({ expiry: target.value })));
    new ResizeObserver(this.#redraw).observe($("#smile svg"));
  }

  follow({ symbol, expiry }) {
    this.#expiry = expiry;
    this.#options.follow(symbol);
    this.#subscribe();
  }

  askAgain() {
    if (this.#subscription.trouble) this.#subscription.renewNow();
  }

  #subscribe() {
    const symbol = this.#options.underlying;
    const expiry = Number(this.#expiry) || this.#expiry; // a rank, or a date
    this.#subscription.follow(symbol && expiry ? { symbol, expiry, strikes: STRIKES } : undefined);
    this.#showExpiries(); // not at each draw, which would disturb a list that is open
    this.#redraw();
  }

  #showExpiries() {
    const zone = zoneOf(this.#options.underlying);
    const dates = this.#options.expiries.map((expiry) => [zone.iso(expiry), zone.date(expiry)]);
    const labels = new Map([["", "No chain"], [NEAREST, "Nearest expiry"], ...dates]);
    if (!labels.has(this.#expiry)) labels.set(this.#expiry, this.#expiry); // from a bookmark
    show($("#chain select"), [...labels].map(([value, label]) => el("option", { value }, label)));
    $("#chain select").value = this.#expiry;
  }

  #draw() {
    const { underlying, trouble } = this.#options;
    const chain = this.#chain;
    $("#chain").hidden = !underlying && !trouble;
    $("#chain select").hidden = !underlying;
    $("#chain h2 span").textContent = underlying ? `on ${underlying}` : "";
    say($("#chain .notice"), ...this.#notice());
    $("#chain .body").hidden = !chain;
    if (!chain) return;
    $("#chain .body").classList.toggle("stale", Boolean(chain.stale));
    showChainTable(chain);
    drawSmile($("#smile svg"), chain);
    drawInterest($("#interest svg"), chain);
  }

  #notice() {
    const trouble = this.#subscription.trouble || this.#options.trouble;
    if (trouble) return [trouble, "warn"];
    if (!this.#options.underlying) return [];
    if (!this.#expiry) return [`Choose an expiry to see its chain, which takes about ${2 * (2 * STRIKES + 1)} symbols of the plan.`, "dim"];
    if (!this.#chain) return ["Waiting for prices…", "dim"];
    if (this.#chain.stale) return ["The feed is down, so these figures are out of date.", "warn"];
    if (this.#chain.forward === undefined) return ["Too few options are quoted to find the forward, so there is no IV and there are no greeks.", "dim"];
    return [];
  }
}
