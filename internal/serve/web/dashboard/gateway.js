// One connection of the public protocol over /ws, with reconnecting.

import { Retry } from "./retry.js";

export const CLIENT_NAME = "dashboard";
const SILENCE_MS = 20_000;
const FULL_RETRY_MS = 30_000; // at the longest: the gateway logs and lists each refusal

// mayPass reports whether a refusal is worth asking about again.
export const mayPass = ({ code }) => code === "capacity" || code === "unavailable";

export class Gateway {
  #hello;
  #state = "closed"; // then "opening", then "ready"
  #socket;
  #silence;
  #token; // that was sent
  #lastWord; // the refusal or bye that explains the end of the connection
  #redial = new Retry(() => this.connect());
  #listeners = {};
  #replies = new Map();
  #lastID = 0;

  // trouble says why there is no connection.
  trouble = "not connected yet";

  constructor(hello) {
    this.#hello = { t: "hello", v: 1, name: CLIENT_NAME, ...hello };
  }

  get ready() {
    return this.#state === "ready";
  }

  // on listens for a type of message, or for "down", which brings the last word of a connection.
  on(type, listener) {
    this.#listeners[type] ??= [];
    this.#listeners[type].push(listener);
  }

  // send returns the request's id, or nothing while there is no connection.
  // onReply gets the first answer, unless the connection ends first.
  send(request, onReply) {
    if (!this.ready) return undefined;
    const id = ++this.#lastID;
    if (onReply) this.#replies.set(id, onReply);
    this.#socket.send(JSON.stringify({ ...request, id }));
    return id;
  }

  connect() {
    if (this.#state !== "closed") return;
    this.#state = "opening";
    this.#lastWord = {};
    this.#redial.cancel();
    const url = new URL("ws", location.href);
    url.protocol = url.protocol.replace("http", "ws");
    this.#socket = new WebSocket(url);
    this.#socket.onopen = () => this.#greet();
    this.#socket.onmessage = ({ data }) => this.#receive(JSON.parse(data));
    this.#socket.onclose = () => this.#end();
    this.#awaitMessage();
  }

  #greet() {
    this.#token = sessionStorage.token;
    this.#socket.send(JSON.stringify({ ...this.#hello, token: this.#token }));
  }

  #awaitMessage() {
    clearTimeout(this.#silence);
    this.#silence = setTimeout(() => this.#end(), SILENCE_MS);
  }

  #receive(message) {
    this.#awaitMessage();
    switch (message.t) {
      case "ping":
        this.#socket.send('{"t":"pong"}');
        break;
      case "welcome":
        this.#state = "ready";
        this.#redial.reset();
        break;
      case "refused":
      case "bye":
        this.#lastWord = message;
        break;
    }
    const onReply = this.#replies.get(message.id);
    this.#replies.delete(message.id);
    if (onReply) onReply(message);
    else this.#emit(message.t, message);
  }

  #end() {
    clearTimeout(this.#silence);
    this.#socket.onmessage = null;
    this.#socket.onclose = null;
    this.#socket.close();
    this.#state = "closed";
    this.#replies.clear();
    const { code, reason } = this.#lastWord;
    this.trouble = reason ?? "no connection to the gateway";
    const needsNewToken = code === "auth" && this.#token === sessionStorage.token;
    if (!needsNewToken) this.#redial.later(code === "full" ? FULL_RETRY_MS : undefined);
    this.#emit("down", this.#lastWord);
  }

  #emit(type, message) {
    this.#listeners[type]?.forEach((listener) => listener(message));
  }
}
