// Push-to-talk and typed turns, over the ticket protocol.

import { VoiceClient } from "../../../web/voice-client.js";
import { h } from "../dom.js";

const IDLE = "Hold the button or the space bar, and speak";
const STATUS = {
  Connecting: "Connecting…",
  Listening: "Listening… let go to send",
  Thinking: "Thinking…",
  Speaking: "Speaking… hold to interrupt",
};

export function pushToTalk(chat, session, signal) {
  const message = h("input", {
    "aria-label": "Message",
    placeholder: "Or type a message",
    maxLength: 4000,
    autocomplete: "off",
  });
  const button = chat.controls("Talk", h("form.typed", { onsubmit: send }, message, h("button", "Send")));
  let view = {};
  let held = false;

  const voice = new VoiceClient({
    session: session.open,
    endSession: session.close,
    context: () => ({}),
    preferences: () => ({ volume: 1, microphone: {} }),
    tool: async () => undefined, // the server mocks them
    get maxUtteranceSeconds() {
      return session.utteranceSeconds();
    },
    event: (event) => session.trace(event, view.firstAudioMs),
    update(next) {
      const began =
        next.phase !== view.phase &&
        (next.phase === "Listening" || (next.phase === "Thinking" && view.phase !== "Listening"));
      if (began) chat.endLine("caller", "agent");
      if (view.connected && next.phase === "Disconnected")
        chat.divide("The test ended. Speak or type to start another.");
      view = next;
      if (["Listening", "Thinking", "Speaking"].includes(view.phase)) {
        chat.write("caller", view.user);
        chat.write("agent", view.answer);
      }
      chat.report(view.error);
      chat.level(view.inputLevel ?? 0);
      chat.show({
        connected: view.connected,
        phase: view.phase.toLowerCase(),
        status: STATUS[view.phase] ?? IDLE,
      });
      button.ariaPressed = view.phase === "Listening";
    },
  });
  chat.show({ connected: false, phase: "off", status: IDLE });

  async function send(event) {
    event.preventDefault();
    const text = message.value.trim();
    if (!text) return;
    message.value = "";
    await voice.sendText(text);
    if (!view.connected) message.value ||= text;
  }

  async function press() {
    held = true;
    await voice.press();
    held &&= view.phase === "Listening";
  }

  function release() {
    held = false;
    voice.release();
  }

  button.addEventListener("pointerdown", (event) => {
    if (event.button !== 0) return;
    button.setPointerCapture(event.pointerId);
    press();
  });
  button.addEventListener("lostpointercapture", release);
  button.addEventListener("contextmenu", (event) => event.preventDefault());
  // Enter and assistive technology click without holding, so for them the button toggles.
  button.addEventListener("click", (event) => event.detail === 0 && (held ? release : press)());

  const isTalkKey = ({ code, target }) =>
    code === "Space" &&
    (target === button || !target.closest("input:not([type=radio]), textarea, select, button, summary"));
  const onKeyDown = (event) => {
    if (event.key === "Escape") voice.cancel();
    if (event.key === "Enter" && event.repeat) event.preventDefault();
    if (!isTalkKey(event)) return;
    event.preventDefault();
    if (!event.repeat) press();
  };
  const onKeyUp = (event) => {
    if (!isTalkKey(event)) return;
    event.preventDefault();
    release();
  };
  addEventListener("keydown", onKeyDown, { signal });
  addEventListener("keyup", onKeyUp, { signal });
  addEventListener("blur", release, { signal });
  return { end: () => voice.disconnect() };
}
