import { mayPass } from "./gateway.js";
import { Retry } from "./retry.js";

// Subscription keeps one channel of one symbol coming, through refusals and reconnects.
export class Subscription {
  #gateway;
  #channel;
  #onChange;
  #wanted; // the symbol, and the other options of the sub
  #sent; // what the gateway was last asked for
  #retry = new Retry(() => this.#ask());

  id;
  symbol; // in the gateway's spelling, while it is accepted
  trouble = ""; // why nothing comes, for a person

  // onChange is called when trouble may have changed.
  constructor(gateway, channel, onChange) {
    this.#gateway = gateway;
    this.#channel = channel;
    this.#onChange = onChange;
    gateway.on("welcome", () => {
      this.#retry.soon();
      this.#report("");
    });
    gateway.on("down", () => {
      this.#forget();
      this.#report(this.#wanted ? `Waiting: ${gateway.trouble}.` : "");
    });
    gateway.on("dropped", (dropped) => {
      const { s, ch = channel, id = this.id } = dropped;
      if (s === this.symbol && ch === channel && id === this.id) this.#refuse(dropped);
    });
  }

  // follow changes what is wanted, which may be nothing, and reports whether that is a change.
  follow(wanted) {
    if (JSON.stringify(wanted) === JSON.stringify(this.#wanted)) return false;
    // Other instruments need the room of the old ones. Another timeframe is taken
    // before the old one is let go, so that the recording stays whole.
    if (wanted?.symbol !== this.#sent?.symbol || wanted?.expiry !== this.#sent?.expiry) this.#release();
    this.#wanted = wanted;
    this.symbol = undefined;
    this.#retry.soon(); // after the page's other subscriptions have made room too
    this.#report("");
    return true;
  }

  // renewLater asks again, although the subscription was accepted.
  renewLater(longest) {
    this.#retry.later(longest);
  }

  renewNow() {
    this.#retry.soon();
  }

  #ask() {
    const wanted = this.#wanted;
    if (!wanted) return;
    if (!this.#gateway.ready) {
      this.#report(`Waiting: ${this.#gateway.trouble}.`);
      return;
    }
    const { symbol, ...options } = wanted;
    const id = this.#gateway.send({ t: "sub", symbols: [symbol], ch: [this.#channel], ...options }, (reply) => {
      if (id === this.id && wanted === this.#wanted) this.#takeReply(reply);
    });
    this.#release();
    this.id = id;
    this.#sent = wanted;
  }

  #takeReply(reply) {
    const refusal = reply.t === "error" ? reply : reply.rejected?.[0];
    if (refusal) {
      this.#refuse(refusal);
      return;
    }
    this.symbol = reply.symbols[0];
    this.#report("");
  }

  #refuse(refusal) {
    this.symbol = undefined;
    if (mayPass(refusal)) this.#retry.later();
    this.#report(mayPass(refusal) ? `${refusal.reason}. Trying again.` : refusal.reason);
  }

  #release() {
    if (this.#sent) this.#gateway.send({ t: "unsub", symbols: [this.#sent.symbol], sub: this.id });
    this.#forget();
  }

  #forget() {
    this.#sent = undefined;
    this.id = undefined;
    this.symbol = undefined;
  }

  #report(trouble) {
    this.trouble = trouble;
    this.#onChange();
  }
}
