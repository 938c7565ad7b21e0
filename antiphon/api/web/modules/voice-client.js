// A push-to-talk conversation: the microphone, the ticket socket and playback, as one view to render.

import { MICROPHONE_LOST, Microphone, Player, decodePcm, loudness } from "./audio.js";
import { TicketSocket } from "./ticket-socket.js";

const LISTEN_RATE = 16_000;
const SPEAK_RATE = 24_000;
const TEXT_CHARACTERS = 4_000;
const DETECTED_LEVEL = 0.3; // -45 dBFS

/** @import { ServerEvent } from "./ticket-socket.js" */
/** @import { VoiceClientOptions, VoiceView } from "./voice-types.js" */

/**
 * What one connect() holds. After each await, code checks that its connection is still the current one.
 * @typedef {object} Connection
 * @property {Player} player
 * @property {string} constraints of the microphone, as JSON
 * @property {Promise<void>} settled resolves when the server is ready or the connection is closed
 * @property {() => void} settle
 * @property {Promise<void>} [opening] set while the microphone is being opened
 * @property {Microphone} [microphone]
 * @property {TicketSocket} [socket]
 * @property {string} [sessionId]
 */

/**
 * @typedef {object} Turn
 * @property {string} [id] for a typed turn, unset until the server has chosen it
 * @property {string} [previous] the ID of the server's turn before a typed one
 * @property {boolean} [recording] true until its last frame is sent
 * @property {number} [submittedAt]
 * @property {boolean} [done]
 */

/** Failures appear in `view.error`. No method throws or rejects for one. */
export class VoiceClient {
  #options;
  /** @type {VoiceView} */
  #view = { connected: false, phase: "Off", error: "", user: "", answer: "", tool: "" };
  /** @type {Connection | undefined} */
  #connection;
  /** @type {Turn | undefined} */
  #turn;
  /** @type {{records: boolean} | undefined} the press or text that is waiting for the connection */
  #pendingTurn;
  /** @type {ReturnType<typeof setTimeout> | undefined} */
  #releaseTimer;
  #recordings = 0;

  /** @param {VoiceClientOptions} options */
  constructor(options) {
    this.#options = options;
  }

  /**
   * Call it from a user gesture. With `microphone: false`, the first press() asks for the microphone.
   * @param {{microphone?: boolean}} [options]
   */
  async connect({ microphone = true } = {}) {
    if (this.#connection) return this.#connection.settled;
    let connection;
    try {
      connection = this.#connection = this.#newConnection();
      this.#show({ phase: "Connecting", error: "" });
      this.configure();
      // First, since a ticket holds capacity and would expire while the browser asks for permission.
      if (microphone) await this.#openMicrophone(connection);
      if (connection !== this.#connection) return;
      const ticket = await this.#options.session();
      if (connection !== this.#connection) return void this.#endSession(ticket.id);
      connection.sessionId = ticket.id;
      connection.socket = new TicketSocket(ticket, {
        onEvent: (event) => this.#receive(event),
        onClose: (problem) => this.#close(this.#view.connected ? "Disconnected" : "Unavailable", problem),
      });
      await connection.settled;
    } catch (error) {
      if (connection === this.#connection) this.#close("Unavailable", messageOf(error));
    }
  }

  /** Interrupts any reply and starts recording. Connects first if need be. */
  async press() {
    if (this.#view.phase === "Listening") return;
    await this.#begin(true, ({ socket, microphone }) => {
      const { voice, speed } = this.#options.preferences();
      const id = `recording-${++this.#recordings}`;
      socket?.send({
        type: "start",
        turn: id,
        context: this.#options.context(),
        voice: voice || undefined,
        speed,
      });
      this.#turn = { id, recording: true };
      microphone?.start();
      const limit = this.#options.maxUtteranceSeconds ?? 60;
      this.#releaseTimer = setTimeout(() => this.release(), Math.max(limit - 1, limit / 2) * 1000);
      return { phase: "Listening", user: "", inputDetected: false };
    });
  }

  /** Submits the recording. */
  release() {
    if (this.#pendingTurn?.records) this.#pendingTurn = undefined;
    const [connection, turn] = [this.#connection, this.#turn];
    if (!connection || !turn || this.#view.phase !== "Listening") return;
    clearTimeout(this.#releaseTimer);
    turn.submittedAt = performance.now();
    connection.microphone
      ?.stop()
      .then(() => {
        turn.recording = false;
        if (turn === this.#turn) connection.socket?.send({ type: "stop", context: this.#options.context() });
      })
      .catch((error) => this.cancel(messageOf(error)));
    this.#show({ phase: "Thinking", inputLevel: 0 });
  }

  /**
   * Interrupts any reply with a typed turn. Connects first if need be, without the microphone.
   * @param {string} text
   */
  async sendText(text) {
    if (!text.trim() || [...text].length > TEXT_CHARACTERS) {
      return this.#show({ error: "A message must have 1 to 4,000 characters." });
    }
    await this.#begin(false, ({ socket }) => {
      /** @type {Turn} */
      const turn = (this.#turn = { submittedAt: performance.now() });
      // The server chooses a typed turn's ID. The pong tells us the ID before it, so any other is ours.
      socket?.ping((pong) => (turn.previous = pong.turn));
      socket?.send({ type: "text", text, context: this.#options.context() });
      return { phase: "Thinking", user: text };
    });
  }

  /**
   * Stops the recording or the reply, and stays connected.
   * @param {string} [error] to show
   */
  cancel(error) {
    this.#pendingTurn = undefined;
    this.#interrupt();
    this.#show({ error: typeof error === "string" ? error : "" });
  }

  /** Reads the preferences again. A change of microphone disconnects. */
  configure() {
    const connection = this.#connection;
    if (!connection) return;
    const { volume, microphone, output } = this.#options.preferences();
    if (JSON.stringify(microphone) !== connection.constraints) return this.disconnect();
    connection.player.volume = volume;
    Promise.resolve(this.#options.routeOutput?.(connection.player.context, output)).catch((error) => {
      if (connection === this.#connection) this.#show({ error: messageOf(error) });
    });
  }

  /** Releases the microphone, playback and the session. */
  disconnect() {
    this.#close("Off", "");
  }

  /** @returns {Connection} */
  #newConnection() {
    const constraints = JSON.stringify(this.#options.preferences().microphone);
    let settle = () => {};
    /** @type {Promise<void>} */
    const settled = new Promise((resolve) => (settle = resolve));
    const player = new Player({ rate: SPEAK_RATE, onIdle: () => this.#finishIfPlayed() });
    return { player, constraints, settled, settle };
  }

  /** @param {Connection} connection */
  #openMicrophone(connection) {
    return (connection.opening ??= Microphone.open({
      rate: LISTEN_RATE,
      constraints: this.#options.preferences().microphone,
      onFrame: (pcm) => this.#record(pcm),
      onLost: () => this.#close("Disconnected", MICROPHONE_LOST),
    })
      .then((microphone) => {
        if (connection === this.#connection) connection.microphone = microphone;
        else microphone.close();
      })
      .finally(() => (connection.opening = undefined)));
  }

  /**
   * Runs `send` once all is ready for a turn (at once, if it is), unless the caller has moved on by then.
   * @param {boolean} records
   * @param {(connection: Connection) => Partial<VoiceView>} send
   */
  async #begin(records, send) {
    const pending = (this.#pendingTurn = { records });
    this.#interrupt();
    try {
      if (!this.#view.connected) await this.connect({ microphone: records });
      const connection = this.#connection;
      if (connection && records && !connection.microphone) await this.#openMicrophone(connection);
      if (!connection || pending !== this.#pendingTurn) return;
      this.#show({
        error: "",
        answer: "",
        tool: "",
        metrics: undefined,
        firstAudioMs: undefined,
        ...send(connection),
      });
    } catch (error) {
      if (pending === this.#pendingTurn) this.cancel(messageOf(error));
    }
  }

  #interrupt() {
    if (!this.#turn) return;
    // Also after `done`: it tells the server that the rest of the reply was not heard.
    this.#connection?.socket?.send({ type: "cancel" });
    if (this.#turn.recording) this.#connection?.microphone?.stop();
    this.#connection?.player.clear();
    clearTimeout(this.#releaseTimer);
    this.#turn = undefined;
    this.#show({ phase: "Ready", inputLevel: 0 });
  }

  /** @param {Int16Array<ArrayBuffer>} pcm */
  #record(pcm) {
    if (!this.#turn?.recording) return;
    this.#connection?.socket?.send(pcm);
    if (this.#view.phase !== "Listening") return;
    const inputLevel = loudness(pcm);
    this.#show({ inputLevel, inputDetected: this.#view.inputDetected || inputLevel > DETECTED_LEVEL });
  }

  /** @param {ServerEvent} event */
  #receive(event) {
    if (event.type === "ready") {
      this.#connection?.settle();
      return this.#show({ connected: true, phase: "Ready" });
    }
    const turn = this.#turn;
    // The refusal of a typed turn comes under the ID of the turn before.
    if (turn?.previous !== undefined && (event.turn !== turn.previous || event.type === "error")) {
      turn.id ??= event.turn;
    }
    if (!turn?.id || event.turn !== turn.id) return;
    this.#apply(event, turn);
    this.#options.event?.(event);
  }

  /** @param {ServerEvent} event @param {Turn} turn */
  #apply(event, turn) {
    switch (event.type) {
      case "transcript":
        return this.#show({ user: event.text });
      case "text":
        return this.#show({ answer: this.#view.answer + event.delta });
      case "audio":
        this.#connection?.player.play(decodePcm(event.pcm));
        if (this.#view.phase === "Speaking") return;
        return this.#show({ phase: "Speaking", firstAudioMs: performance.now() - (turn.submittedAt ?? 0) });
      case "tool":
        return void this.#runTool(event, turn);
      case "done":
        turn.done = true;
        this.#show({ metrics: event.metrics });
        return this.#finishIfPlayed();
      case "error":
        return this.cancel(event.message);
    }
  }

  /** @param {ServerEvent} event @param {Turn} turn */
  async #runTool({ id, name, args, proof }, turn) {
    const isCurrent = () => turn === this.#turn && !turn.done;
    try {
      const result = await this.#options.tool({ id, name, args, proof }, isCurrent);
      if (!result || !isCurrent()) return;
      this.#connection?.socket?.send({ type: "tool_result", receipt: result.receipt });
      this.#show({ tool: result.description ?? name });
    } catch (error) {
      if (isCurrent()) this.cancel(messageOf(error));
    }
  }

  #finishIfPlayed() {
    if (!this.#turn?.done || this.#connection?.player.playing) return;
    this.#turn = undefined;
    this.#show({ phase: "Ready" });
  }

  /** @param {string} phase @param {string} error */
  #close(phase, error) {
    const connection = this.#connection;
    this.#connection = this.#turn = this.#pendingTurn = undefined;
    clearTimeout(this.#releaseTimer);
    connection?.socket?.close();
    connection?.microphone?.close();
    connection?.player.close();
    connection?.settle();
    this.#endSession(connection?.sessionId);
    this.#show({ connected: false, phase, error, inputLevel: 0 });
  }

  /** @param {string | undefined} id */
  async #endSession(id) {
    try {
      if (id) await this.#options.endSession?.(id);
    } catch {
      // The server also ends a session whose socket has closed, and a ticket that is never used.
    }
  }

  /** @param {Partial<VoiceView>} changes */
  #show(changes) {
    this.#options.update((this.#view = { ...this.#view, ...changes }));
  }
}

/** @param {unknown} error */
function messageOf(error) {
  return error instanceof Error ? error.message : String(error);
}
