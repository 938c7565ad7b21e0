"""A recording as timed phrases. Recognisers give no times, so it is cut at its pauses first."""

import asyncio
import contextlib
from collections import deque
from collections.abc import AsyncGenerator, Iterator
from dataclasses import dataclass

import numpy as np

from antiphon.audio import LISTEN_RATE, to_pcm, to_samples
from antiphon.engine.interfaces import VAD_WINDOW, Pcm, Samples
from antiphon.engine.ipc.client import EngineClient
from antiphon.engine.streams.segments import Segment, Segmenter

MAX_SECONDS = 12  # past half of this, any pause ends a phrase
_WINDOW_SECONDS = VAD_WINDOW / LISTEN_RATE
# In windows:
_GAP = 16  # of silence always end a phrase
_LATE = 3  # pass before speech is believed
_SCORED_AT_ONCE = 64  # few, since live calls' voice activity waits behind them
_PHRASES_AHEAD = 16


@dataclass
class Phrase:
    start: float  # seconds
    end: float
    text: str = ""


async def transcribe(engine: EngineClient, model: str, blocks: Iterator[Pcm]) -> AsyncGenerator[Phrase, None]:
    """Each phrase that has words, in order. `blocks` is read on a thread."""
    waiting: deque[asyncio.Task[Phrase]] = deque()

    async def hear(phrase: Phrase, segment: Segment) -> Phrase:
        phrase.text = await engine.transcribe(model, [to_pcm(segment.samples)])
        return phrase

    try:
        async with contextlib.aclosing(_cut(engine, blocks)) as cuts:
            async for cut in cuts:
                waiting.append(asyncio.create_task(hear(*cut)))
                while waiting and (waiting[0].done() or len(waiting) >= _PHRASES_AHEAD):
                    if (phrase := await waiting.popleft()).text:
                        yield phrase
        while waiting:
            if (phrase := await waiting.popleft()).text:
                yield phrase
    finally:
        for task in waiting:
            task.cancel()
        await asyncio.gather(*waiting, return_exceptions=True)


async def _cut(engine: EngineClient, blocks: Iterator[Pcm]) -> AsyncGenerator[tuple[Phrase, Segment], None]:
    cutter, batches = _Cutter(), _whole_windows(blocks)
    with engine.detect() as detecting:
        while (pcm := await asyncio.to_thread(next, batches, None)) is not None:
            detecting.feed(pcm.tobytes())
            scores = (await anext(detecting)).scores
            for cut in cutter.push(to_samples(pcm).reshape(-1, VAD_WINDOW), scores):
                yield cut
    if cutter.current:
        yield cutter.current


def _whole_windows(blocks: Iterator[Pcm]) -> Iterator[Pcm]:
    size, held = _SCORED_AT_ONCE * VAD_WINDOW, np.zeros(0, np.int16)
    for block in blocks:
        held = np.concatenate([held, block])
        while len(held) >= size:
            yield held[:size]
            held = held[size:]
    if whole := len(held) - len(held) % VAD_WINDOW:
        yield held[:whole]


class _Cutter:
    """Follows a Segmenter window by window, to learn where in the recording each segment lies."""

    def __init__(self) -> None:
        self.current: tuple[Phrase, Segment] | None = None
        self._segmenter = Segmenter(MAX_SECONDS)
        self._windows = self._voiced_until = 0

    def push(self, windows: Samples, scores: list[float]) -> Iterator[tuple[Phrase, Segment]]:
        for at in range(len(windows)):
            self._windows += 1
            speech_end = self.current[1].speech_end if self.current else 0
            for begun in self._segmenter.push(windows[at : at + 1], scores[at : at + 1]):
                start = max(self._windows - 1 - _LATE, self._voiced_until) * _WINDOW_SECONDS
                self.current = Phrase(round(start, 3), 0), begun
            if not self.current:
                continue
            phrase, segment = self.current
            if segment.speech_end > speech_end:
                self._voiced_until = self._windows
                phrase.end = round(self._windows * _WINDOW_SECONDS, 3)
            elif self._windows - self._voiced_until >= _GAP:
                self._segmenter.cut()
            if segment.complete:
                self.current = None
                yield phrase, segment
