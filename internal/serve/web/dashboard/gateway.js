// The public protocol over /ws, with reconnecting.

const SILENCE_MS = 20_000;
const RETRY_MS = { first: 500, last: 5_000 };

export class Gateway {
  #socket;
  #timer;
  #retry = RETRY_MS.first;
  #listeners = {};
  #replies = new Map();
  #lastID = 0;
  ready = false;

  // on listens for a type of message, or for "down", which brings the last word of a connection.
  on(type, listener) {
    (this.#listeners[type] ??= []).push(listener);
  }

  // send returns the request's id. onReply gets the first answer, unless the connection ends first.
  send(request, onReply) {
    if (!this.ready) return undefined;
    const id = ++this.#lastID;
    if (onReply) this.#replies.set(id, onReply);
    this.#socket.send(JSON.stringify({ ...request, id }));
    return id;
  }

  connect(token) {
    const url = new URL("ws", location.href);
    url.protocol = url.protocol.replace("http", "ws");
    const socket = new WebSocket(url);
    this.#socket = socket;
    let lastWord = {};
    const end = () => {
      socket.onmessage = socket.onclose = null;
      socket.close();
      this.ready = false;
      this.#replies.clear();
      this.#emit("down", lastWord);
      this.#after(this.#retry, () => lastWord.code === "auth" || this.connect(token));
      this.#retry = Math.min(2 * this.#retry, RETRY_MS.last);
    };
    socket.onopen = () => socket.send(JSON.stringify({ t: "hello", v: 1, name: "dashboard", transient: true, token }));
    socket.onclose = end;
    socket.onmessage = ({ data }) => {
      this.#after(SILENCE_MS, end);
      const message = JSON.parse(data);
      if (message.t === "ping") socket.send('{"t":"pong"}');
      if (message.t === "refused" || message.t === "bye") lastWord = message;
      if (message.t === "welcome") {
        this.ready = true;
        this.#retry = RETRY_MS.first;
      }
      const onReply = this.#replies.get(message.id);
      this.#replies.delete(message.id);
      if (onReply) onReply(message);
      else this.#emit(message.t, message);
    };
    this.#after(SILENCE_MS, end);
  }

  #after(ms, action) {
    clearTimeout(this.#timer);
    this.#timer = setTimeout(action, ms);
  }

  #emit(type, message) {
    this.#listeners[type]?.forEach((listener) => listener(message));
  }
}
