import { Retry } from "./retry.js";

const TYPING_MS = 300;

// Search finds the instruments that match a query, held or not, and keeps trying until every venue has answered.
export class Search {
  #gateway;
  #onChange;
  #query = "";
  #typing;
  #retry = new Retry(() => this.#ask());

  state = "idle"; // then "asking", then "answered" or "failed"
  failure = "";
  results = [];
  more = false; // the results were cut short

  constructor(gateway, onChange) {
    this.#gateway = gateway;
    this.#onChange = onChange;
    gateway.on("welcome", () => this.#retry.soon());
    gateway.on("down", () => {
      if (this.state === "asking") this.#fail(gateway.trouble);
    });
  }

  follow(query) {
    this.#query = query;
    this.state = query ? "asking" : "idle";
    this.results = [];
    this.more = false;
    this.#retry.reset();
    clearTimeout(this.#typing);
    this.#typing = setTimeout(() => this.#ask(), TYPING_MS);
  }

  #ask() {
    const query = this.#query;
    if (!query) return;
    if (!this.#gateway.ready) {
      this.#fail(this.#gateway.trouble);
      return;
    }
    this.#gateway.send({ t: "search", query }, (reply) => {
      if (query === this.#query) this.#takeReply(reply);
    });
  }

  #takeReply({ results = [], more = false, warnings, reason }) {
    this.results = results;
    this.more = more;
    const failure = reason ?? warnings?.join("; ");
    if (failure) {
      this.#fail(failure);
      return;
    }
    this.state = "answered";
    this.#onChange();
  }

  #fail(failure) {
    this.state = "failed";
    this.failure = failure;
    this.#retry.later();
    this.#onChange();
  }
}
