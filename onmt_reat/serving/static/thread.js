// The messages so far. They survive a reload.

import { button, byId, element, recall, remember, userText } from "./dom.js";

const MOST_CHARACTERS = 20_000; // The server's limit.
const SPEAKERS = { customer: "Customer", agent: "You" };

export class Thread {
  #messages = recall("messages") ?? [];
  #onremove;

  constructor(onremove) {
    this.#onremove = onremove;
    this.#show();
  }

  get awaitsReply() {
    return this.#messages.at(-1)?.side === "customer";
  }

  add(side, text) {
    const message = { side, text };
    this.#messages.push(message);
    this.#show();
    return message;
  }

  remove(message) {
    this.#messages = this.#messages.filter((other) => other !== message);
    this.#show();
  }

  clear() {
    this.#messages = [];
    this.#show();
  }

  // As a model reads them: the sides alternate, and the oldest go first if there is too much.
  turns() {
    const turns = [];
    this.#messages.forEach(({ side, text }, n) => {
      turns.push(side === this.#messages[n - 1]?.side ? `${turns.pop()}\n${text}` : text);
    });
    while (turns.length > 1 && turns.join("").length > MOST_CHARACTERS) turns.shift();
    const half = MOST_CHARACTERS / 2 - 2;
    return turns.map((text) => (text.length > MOST_CHARACTERS ? `${text.slice(0, half)} … ${text.slice(-half)}` : text));
  }

  #show() {
    const items = this.#messages.map((message) => {
      const remove = button("×", "plain", () => {
        this.remove(message);
        this.#onremove();
      });
      remove.ariaLabel = remove.title = "Remove this message";
      const speaker = element("p", { className: "note" }, SPEAKERS[message.side]);
      const bubble = element("div", { className: "bubble" }, speaker, userText("p", message.text));
      return element("li", { className: message.side }, bubble, remove);
    });
    byId("turns").replaceChildren(...items);
    byId("turns").scrollTop = byId("turns").scrollHeight;
    remember("messages", this.#messages);
  }
}
