const FIRST_MS = 500;
const LONGEST_MS = 5_000;

// Retry repeats an action that keeps failing, and waits twice as long each time.
export class Retry {
  #action;
  #timer;
  #wait = FIRST_MS;

  constructor(action) {
    this.#action = action;
  }

  later(longest = LONGEST_MS) {
    this.#after(Math.min(this.#wait, longest));
    this.#wait *= 2;
  }

  // soon acts once the current event has been handled, and starts the waits afresh.
  soon() {
    this.reset();
    this.#after(0);
  }

  // cancel calls off the next attempt.
  cancel() {
    clearTimeout(this.#timer);
  }

  // reset also starts the waits afresh.
  reset() {
    this.cancel();
    this.#wait = FIRST_MS;
  }

  #after(ms) {
    this.cancel();
    this.#timer = setTimeout(this.#action, ms);
  }
}
