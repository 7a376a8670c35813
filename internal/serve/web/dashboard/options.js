import { mayPass } from "./gateway.js";
import { Retry } from "./retry.js";

const RELIST_MS = 3_600_000; // expiries come and go while a page stays open

const isOption = ({ kind }) => kind === "call" || kind === "put";

// OptionList finds the expiries of the options on a symbol or, for a contract, on its underlying.
export class OptionList {
  #gateway;
  #onChange;
  #symbol;
  #retry = new Retry(() => this.#ask(this.#symbol));

  // These stand until the next answer, so that choosing one leg of a chain leaves the chain open.
  underlying; // unless it has no options
  expiries = [];
  trouble = "";

  constructor(gateway, onChange) {
    this.#gateway = gateway;
    this.#onChange = onChange;
    gateway.on("welcome", () => this.#retry.soon());
    setInterval(() => this.#retry.soon(), RELIST_MS);
  }

  follow(symbol) {
    if (symbol === this.#symbol) return;
    this.#symbol = symbol;
    this.#retry.soon();
  }

  #ask(symbol) {
    if (!symbol) {
      this.#settle(undefined, []);
      return;
    }
    const chosen = this.#symbol;
    this.#gateway.send({ t: "instruments", symbol }, (reply) => {
      if (chosen === this.#symbol) this.#takeReply(symbol, reply);
    });
  }

  #takeReply(symbol, reply) {
    if (mayPass(reply)) {
      this.#retry.later();
      this.#settle(undefined, [], `Could not look for options: ${reply.reason}. Trying again.`);
      return;
    }
    const { instruments = [] } = reply;
    const options = instruments.filter((listed) => listed.symbol !== symbol && isOption(listed));
    const isChosen = symbol === this.#symbol;
    const parent = isChosen && instruments[0]?.underlying;
    if (options.length) this.#settle(symbol, options);
    else if (parent && parent !== symbol) this.#ask(parent);
    else this.#settle(undefined, []);
  }

  #settle(underlying, options, trouble = "") {
    this.underlying = underlying;
    this.expiries = [...new Set(options.map(({ expiry }) => expiry))].sort((a, b) => a - b);
    this.trouble = trouble;
    this.#onChange();
  }
}
