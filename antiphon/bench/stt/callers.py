"""Callers who speak to an engine at the pace of real time, and what they had to wait for."""

import asyncio
import contextlib
import itertools
import random
import time
from collections.abc import Sequence
from dataclasses import dataclass, field

import uvloop

from antiphon.audio import LISTEN_RATE
from antiphon.bench.stt.clips import Clip
from antiphon.engine import interpreter
from antiphon.engine.interfaces import Pcm, Recogniser, Recognition
from antiphon.engine.ipc import link
from antiphon.engine.ipc.client import EngineClient, Listening
from antiphon.engine.scheduling.stages import Work
from antiphon.engine.streams.transcribing import PARTIAL_SECONDS
from antiphon.engine.transcripts import SttOptions, Word
from antiphon.errors import Overloaded

FRAME_SECONDS = 0.1
_FRAME = int(FRAME_SECONDS * LISTEN_RATE)
_MIN_TURNS = 2  # by each caller


@dataclass
class Waits:
    """Times are in seconds."""

    partials: list[float] = field(default_factory=list)  # from being asked for to being ready
    finals: list[float] = field(default_factory=list)  # from `stop` to the final transcript
    lateness: list[float] = field(default_factory=list)  # of each frame that was sent
    heard: list[tuple[Clip, str]] = field(default_factory=list)
    refused: int = 0

    def add(self, other: "Waits") -> None:
        self.finals += other.finals
        self.lateness += other.lateness
        self.heard += other.heard
        self.refused += other.refused


class Watched:
    """A recogniser whose partials are timed. Callers cannot: they hear only of those that change the text."""

    def __init__(self, model: Recogniser, waits: Waits) -> None:
        self.device, self.incremental, self.max_seconds = model.device, model.incremental, model.max_seconds
        self._model, self._waits = model, waits

    def open(self, options: SttOptions) -> Recognition:
        return _WatchedSegment(self._model.open(options), self._waits.partials)


class _WatchedSegment:
    def __init__(self, segment: Recognition, lags: list[float]) -> None:
        self._segment, self._lags = segment, lags
        self._asked_at: float | None = None  # outlives a dropped partial, which the next pass answers

    def transcribe(self, samples: Pcm, final: bool) -> Work[list[Word]]:
        if not final and self._asked_at is None:
            self._asked_at = time.perf_counter()
        words = yield from self._segment.transcribe(samples, final)
        if self._asked_at is not None:
            # More partials fell due during a long wait, and they count too.
            lag, self._asked_at = time.perf_counter() - self._asked_at, None
            self._lags.extend(lag - i * PARTIAL_SECONDS for i in range(int(lag / PARTIAL_SECONDS) + 1))
        return words

    def close(self) -> None:
        self._segment.close()


def speak(socket: str, model: str, clips: Sequence[Clip], callers: int, share: Sequence[int]) -> Waits:
    """In a generator process: its `share` of the callers, on a link like an API worker's."""

    async def run() -> Waits:
        async with link.connect([socket]) as engine:
            await engine.wait_ready()
            return await _speak(engine, model, clips, callers, share)

    interpreter.tune()
    return uvloop.run(run())


async def _speak(
    engine: EngineClient, model: str, clips: Sequence[Clip], callers: int, share: Sequence[int]
) -> Waits:
    """Until every clip has been said. Those who finish early go on, unrecorded, to keep the load up."""
    turns = max(_MIN_TURNS, -(-len(clips) // callers))
    spread = sum(clip.seconds for clip in clips) / len(clips) if callers > 1 else 0
    waits, unfinished = Waits(), set(share)

    async def call(caller: int) -> None:
        await asyncio.sleep(random.Random(caller).uniform(0, spread))
        for turn in itertools.count():
            clip = clips[(caller + turn * callers) % len(clips)]
            try:
                text, wait = await _say(engine, model, clip, waits.lateness)
                if turn < turns:
                    waits.finals.append(wait)
                    waits.heard.append((clip, text))
            except Overloaded:
                waits.refused += 1
                await asyncio.sleep(1)
            if turn + 1 >= turns:
                unfinished.discard(caller)
            if not unfinished:
                return

    tasks = [asyncio.create_task(call(caller)) for caller in share]
    try:
        await next(asyncio.as_completed(tasks))
    finally:
        for task in tasks:
            task.cancel()
        await asyncio.wait(tasks)
    return waits


async def _say(engine: EngineClient, model: str, clip: Clip, lateness: list[float]) -> tuple[str, float]:
    with engine.listen(model, SttOptions("en"), partials=True) as stream:
        with contextlib.closing(_Microphone(stream, clip, lateness)) as microphone:
            while not (transcript := await anext(stream)).final:
                pass
        return transcript.text, time.perf_counter() - microphone.stopped_at


class _Microphone:
    """Sends each frame once it has been spoken. Timers cost far less than a sleeping task would."""

    def __init__(self, stream: Listening, clip: Clip, lateness: list[float]) -> None:
        self._stream, self._pcm, self._lateness = stream, clip.pcm, lateness
        self._loop = asyncio.get_running_loop()
        self._started_at = self.stopped_at = time.perf_counter()
        self._schedule(0)

    def close(self) -> None:
        self._timer.cancel()

    def _schedule(self, start: int) -> None:
        end = min(start + _FRAME, len(self._pcm))
        due = self._started_at + end / LISTEN_RATE
        self._timer = self._loop.call_later(due - time.perf_counter(), self._send, start, end, due)

    def _send(self, start: int, end: int, due: float) -> None:
        now = time.perf_counter()
        self._lateness.append(now - due)
        self._stream.feed(self._pcm[start:end].tobytes())
        if end < len(self._pcm):
            self._schedule(end)
        else:
            self.stopped_at = now
            self._stream.finish()
