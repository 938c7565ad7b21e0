// What each engine is doing, from a report a second.

import { fill, h } from "../dom.js";
import { count, ms, number } from "../format.js";
import { badge, button, card, empty, heading, note, segments, table, tile } from "../parts.js";
import { ApiError, socketUrl } from "../server.js";
import { Timeline, colourOf } from "./engine-timeline.js";

const WINDOWS = { 1: "1 s", 10: "10 s", 60: "60 s" };
const ABOUT_SLACK =
  "Final transcripts and first audio are due at once, so their slack is negative even when no job is late.";
const RETRY_MS = 3_000;

export function engine({ me, signal }) {
  if (!me.superAdmin) throw new ApiError("This is for super admins.", 403);
  const problem = h("p.problem", { role: "alert" });
  const panels = [];
  const list = h(".stack");
  let socket, report;
  let [seconds, paused, waiting] = [10, false, false];

  function connect() {
    if (signal.aborted) return;
    socket = new WebSocket(socketUrl("engine"));
    waiting = true;
    socket.onmessage = ({ data }) => {
      waiting = false;
      fill(problem);
      if (!paused) report = JSON.parse(data);
      draw();
      askForNext();
    };
    socket.onclose = ({ code, reason }) => {
      fill(problem, reason || "The connection was lost. Trying again…");
      if (code !== 1008) setTimeout(connect, RETRY_MS);
    };
  }

  function askForNext() {
    if (paused || waiting || document.hidden || socket.readyState !== WebSocket.OPEN) return;
    waiting = true;
    socket.send("next");
  }

  function draw() {
    if (!report) return;
    const { engines, expected, columns, now } = report;
    const down = expected - engines.length;
    if (list.children.length !== engines.length + Boolean(down) || panels.length !== engines.length) {
      panels.splice(0, Infinity, ...engines.map((_, index) => new Panel(index)));
      const missing = empty(
        `${count(down, "engine")} not answering`,
        "The server restarts an engine that stops. Its log has the reason.",
      );
      fill(
        list,
        panels.map(({ element }) => element),
        down > 0 && h(".card", missing),
      );
    }
    engines.forEach((status, index) => {
      const batches = status.batches.map((values) =>
        Object.fromEntries(columns.map((name, i) => [name, values[i]])),
      );
      panels[index].show(status, batches, now, seconds);
    });
  }

  const pause = button("Pause", () => {
    paused = !paused;
    pause.textContent = paused ? "Resume" : "Pause";
    askForNext();
  });
  document.addEventListener("visibilitychange", askForNext, { signal });
  addEventListener("resize", draw, { signal });
  signal.addEventListener("abort", () => socket.close());
  connect();
  const windows = segments("Window", WINDOWS, "10", (value) => {
    seconds = Number(value);
    draw();
  });
  return [
    heading("Engine", "Every caller's work on this host, as the scheduler batches it.", windows, pause),
    problem,
    list,
  ];
}

const median = (values) => values.toSorted((a, b) => a - b)[values.length >> 1];
const sum = (batches, field) => batches.reduce((total, batch) => total + batch[field], 0);
const meanRows = (batches) => number(sum(batches, "rows") / batches.length, 1);

function leastSlack(batches) {
  const slacks = batches.map(({ slack }) => slack).filter((slack) => slack !== null);
  return slacks.length ? ms(1000 * Math.min(...slacks)) : "–";
}

class Panel {
  #facts = h(".tags");
  #tiles = h(".tiles");
  #timeline = new Timeline();
  #stages = h("div");

  constructor(index) {
    this.element = card(
      [`Engine ${index}`, this.#facts],
      this.#tiles,
      this.#timeline.element,
      this.#stages,
      note(ABOUT_SLACK),
    );
  }

  show(status, batches, now, seconds) {
    const recent = batches.filter((batch) => batch.start + batch.seconds > now - seconds);
    const names = Object.keys(status.stages);
    fill(
      this.#facts,
      status.models.map(({ id, device }) => badge(`${id} on ${device}`)),
      status.gpu_bytes > 0 && badge(`${number(status.gpu_bytes / 2 ** 30, 1)} GiB of GPU memory`),
    );
    fill(
      this.#tiles,
      tile(
        "Callers",
        number(status.calls),
        status.has_room ? "Room for more" : badge("Refusing new calls", "bad"),
      ),
      tile("Load", `${number(100 * status.load)}%`, count(status.streams, "open stream")),
      tile(
        "Mean batch",
        recent.length ? meanRows(recent) : "–",
        recent.length ? `Largest ${Math.max(...recent.map(({ rows }) => rows))}` : "Idle",
      ),
      tile("Least slack", leastSlack(recent), `${count(sum(recent, "missed"), "job")} began late`),
    );
    this.#timeline.show(batches, names, now, seconds);
    const row = (name) => {
      const [mine, totals] = [recent.filter(({ stage }) => stage === name), status.stages[name]];
      const ifAny = (describe) => (mine.length ? describe() : "–");
      return [
        h("span.swatch", { style: { "--colour": colourOf(name, names) } }, h("code", name)),
        number(mine.length),
        ifAny(() => meanRows(mine)),
        ifAny(() => ms(1000 * median(mine.map((batch) => batch.seconds)))),
        ifAny(() => ms(1000 * Math.max(...mine.map(({ waited }) => waited)))),
        leastSlack(mine),
        h("small", `${count(totals.jobs, "job")}, ${number(totals.dropped)} dropped`),
      ];
    };
    const columns = [
      "Stage",
      "Batches",
      "Mean batch",
      "Median time",
      "Longest wait",
      "Least slack",
      "Since start",
    ];
    fill(
      this.#stages,
      names.length
        ? table(columns, names.map(row))
        : note("Nothing has run yet. Talk in the playground in another tab, and its batches appear here."),
    );
  }
}
