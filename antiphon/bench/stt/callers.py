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
    refusals: list[float] = field(default_factory=list)  # from asking to being turned away
    shed: int = 0  # partials that the engine left out because its core was full

    def add(self, other: "Waits") -> None:
        self.finals += other.finals
        self.lateness += other.lateness
        self.heard += other.heard
        self.refusals += other.refusals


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

    def transcribe(self, samples: Pcm, final: bool) -> Work[list[Word] | str]:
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


def speak(
    socket: str, model: str, clips: Sequence[Clip], callers: int, placed: bool, share: Sequence[int]
) -> Waits:
    """In a generator process: its `share` of the callers, on a link like an API worker's.

    If `placed`, each first asks for a place on the engine, as a call does.
    """

    async def run() -> Waits:
        async with link.connect([socket]) as engine:
            await engine.wait_ready()
            return await _speak(engine, model, clips, callers, placed, share)

    interpreter.tune_for_engine()
    return uvloop.run(run())


async def _speak(
    engine: EngineClient, model: str, clips: Sequence[Clip], callers: int, placed: bool, share: Sequence[int]
) -> Waits:
    """Until every clip has been said. Those who finish early go on, unrecorded, to keep the load up."""
    turns = max(_MIN_TURNS, -(-len(clips) // callers))
    spread = sum(clip.seconds for clip in clips) / len(clips) if callers > 1 else 0
    waits, unfinished = Waits(), set(share)
    microphones, frames = _Microphones(waits.lateness), [_frames(clip) for clip in clips]

    async def call(caller: int) -> None:
        await asyncio.sleep(random.Random(caller).uniform(0, spread))
        async with contextlib.AsyncExitStack() as held:
            needs_place = placed
            for turn in itertools.count():
                index, began_at = (caller + turn * callers) % len(clips), time.perf_counter()
                try:
                    if needs_place:
                        await held.enter_async_context(engine.place())
                        needs_place = False
                    text, wait = await _say(engine, model, frames[index], microphones)
                    if turn < turns:
                        waits.finals.append(wait)
                        waits.heard.append((clips[index], text))
                except Overloaded:
                    waits.refusals.append(time.perf_counter() - began_at)
                    await asyncio.sleep(spread or 1)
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


def _frames(clip: Clip) -> list[bytes]:
    return [clip.pcm[start : start + _FRAME].tobytes() for start in range(0, len(clip.pcm), _FRAME)]


@dataclass(slots=True)
class _Utterance:
    stream: Listening
    frames: list[bytes]  # still to be sent, last first
    due: float  # when the latest of its frames to be scheduled has been spoken
    stopped_at: float = 0.0


async def _say(
    engine: EngineClient, model: str, frames: list[bytes], microphones: "_Microphones"
) -> tuple[str, float]:
    with engine.listen(model, SttOptions("en"), partials=True) as stream:
        microphones.schedule(utterance := _Utterance(stream, frames[::-1], time.perf_counter()))
        try:
            while not (transcript := await anext(stream)).final:
                pass
        finally:
            utterance.frames.clear()
        return transcript.text, time.perf_counter() - utterance.stopped_at


class _Microphones:
    """Sends each frame once it has been spoken. The frames of one millisecond share a timer."""

    def __init__(self, lateness: list[float]) -> None:
        self._lateness = lateness
        self._by_millisecond: dict[int, list[_Utterance]] = {}

    def schedule(self, utterance: _Utterance) -> None:
        utterance.due += len(utterance.frames[-1]) / (2 * LISTEN_RATE)
        if (millisecond := int(1000 * utterance.due)) not in self._by_millisecond:
            self._by_millisecond[millisecond] = []
            asyncio.get_running_loop().call_later(
                utterance.due - time.perf_counter(), self._send, millisecond
            )
        self._by_millisecond[millisecond].append(utterance)

    def _send(self, millisecond: int) -> None:
        now = time.perf_counter()
        for utterance in self._by_millisecond.pop(millisecond):
            if not utterance.frames:
                continue  # its stream has ended
            self._lateness.append(now - utterance.due)
            utterance.stream.feed(utterance.frames.pop())
            if utterance.frames:
                self.schedule(utterance)
            else:
                utterance.stopped_at = now
                utterance.stream.finish()
