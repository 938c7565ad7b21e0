// The conversation as it is shown, whichever protocol carries it.

import { fill, h, icon } from "../dom.js";

export class Chat {
  header = h("header");
  #log = h(".log", { role: "log", "aria-label": "Conversation", tabIndex: 0 });
  #problem = h("p.problem", { role: "alert" });
  #status = h("p.status", { role: "status", id: "talk-status" });
  #controls = h(".controls");
  #lines = new Map(); // of the current turn, by role
  #said = "";

  constructor() {
    const welcome = h(
      ".welcome",
      h("h2", "Say something"),
      h("p", "Ask a question out loud and hear the answer."),
    );
    this.element = h("section.card.chat", this.header, this.#log, welcome, this.#problem, this.#controls);
    new ResizeObserver(() => this.#scroll()).observe(this.#log);
  }

  get connected() {
    return this.element.dataset.connected === "true";
  }

  /** What the caller last said. */
  get said() {
    return this.#said;
  }

  /** Lays out a mode's controls, and returns its round button. */
  controls(label, more) {
    this.button = h(
      "button.talk",
      { type: "button", "aria-label": label, "aria-describedby": this.#status.id },
      icon("microphone"),
    );
    fill(this.#controls, this.button, h(".beside", this.#status, more));
    return this.button;
  }

  show({ connected, phase, status }) {
    Object.assign(this.element.dataset, { connected, phase });
    if (this.#status.textContent !== status) this.#status.textContent = status;
    // Screen readers wait for the whole answer.
    this.#log.ariaBusy = ["thinking", "speaking"].includes(phase);
  }

  /** From 0 to 1. */
  level(value) {
    this.button.style.setProperty("--level", value);
  }

  report(problem) {
    if (this.#problem.textContent !== problem) this.#problem.textContent = problem;
  }

  /** Sets the text of the role's open line. `role` is "caller" or "agent". */
  write(role, text) {
    if (!text) return;
    if (role === "caller") this.#said = text;
    if (!this.#lines.has(role)) {
      this.#lines.set(role, h("span.words"));
      this.#log.append(
        h(`p.${role}`, h("span.visually-hidden", role === "caller" ? "You: " : "Agent: "), this.#lines.get(role)),
      );
    }
    if (this.#lines.get(role).textContent === text) return;
    this.#lines.get(role).textContent = text;
    this.#scroll();
  }

  /** The role's next text begins a new line. */
  endLine(...roles) {
    roles.forEach((role) => this.#lines.delete(role));
  }

  tool(name) {
    this.#log.append(h("p.called", "Called ", h("code", name)));
    this.#scroll();
  }

  divide(reason) {
    this.#log.append(h("p.divider", reason));
    this.#scroll();
  }

  // At the next frame: a layout for each word would hold up the audio that arrives behind them.
  #scroll() {
    requestAnimationFrame(() => (this.#log.scrollTop = this.#log.scrollHeight));
  }
}
