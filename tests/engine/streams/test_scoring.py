"""Streams share one job of the voice detector, and none may harm another through it."""

import asyncio
import gc
import random
import threading
import weakref
import zlib

import pytest

from antiphon.engine import local
from antiphon.engine.interfaces import STEP_WINDOWS, WINDOW_BYTES, Models
from antiphon.engine.scheduling.stages import Stage, Step, blocking
from antiphon.engine.streams.vad import DetectingStream
from antiphon.errors import AntiphonError, Overloaded, Unavailable
from tests.support import until

WINDOW, BAD_WINDOW = bytes(WINDOW_BYTES), b"!" * WINDOW_BYTES


class Detector:
    """Hears speech in everything, but raises on a BAD_WINDOW."""

    initial_state, max_windows = b"", 4096

    def __init__(self):
        self.steps = []  # the windows of each caller in each
        self.running = threading.Event()  # a step ends only while it is set
        self.running.set()
        self._stage = Stage("vad", blocking(self._run), 1, self.max_windows, "vad")

    def score(self, parts, states):
        self.steps.append(lengths := [len(part) // WINDOW_BYTES for part in parts])
        yield Step(self._stage, parts, len(parts))
        return [[1.0] * length for length in lengths], states

    def _run(self, inputs):
        self.running.wait()
        if any(part.startswith(BAD_WINDOW) for part in inputs[0]):
            raise ValueError
        return [None]


async def outcomes(parts, detector=None):
    """For each caller, how many windows were scored, or the kind of error."""
    async with local.run(Models(vad=detector or Detector())) as engine, asyncio.timeout(20):
        streams = [engine.detect() for _ in parts]
        for stream, part in zip(streams, parts, strict=True):
            stream.feed(part)
        results = await asyncio.gather(*map(anext, streams), return_exceptions=True)
    return [type(each) if isinstance(each, Exception) else len(each.scores) for each in results]


async def test_a_step_that_raises_fails_only_the_caller_at_fault():
    assert await outcomes([WINDOW, 2 * WINDOW, BAD_WINDOW, 3 * WINDOW, WINDOW]) == [1, 2, Unavailable, 3, 1]


async def test_a_stream_that_raises_on_its_scores_holds_up_no_other(monkeypatch):
    def scored(stream, pcm, scores, usual=DetectingStream.scored):
        if len(scores) == 2:
            raise MemoryError
        usual(stream, pcm, scores)

    monkeypatch.setattr(DetectingStream, "scored", scored)
    assert await outcomes([WINDOW, 2 * WINDOW, WINDOW]) == [1, Unavailable, 1]


async def test_a_burst_of_audio_does_not_lengthen_a_step_that_many_share():
    detector = Detector()
    assert await outcomes([500 * WINDOW] + [WINDOW] * 600, detector) == [500] + [1] * 600
    shared, alone, *_ = detector.steps
    assert len(shared) == 601 and max(shared) < STEP_WINDOWS / 4
    assert alone == [STEP_WINDOWS]


class FailingRecogniser:
    device, incremental, max_seconds = "cpu", True, 15

    def __init__(self, where):
        self.audio, self._where = [], where
        self._stage = Stage("failing", self._launch, 8, 8)

    def open(self, options):
        return self

    def close(self):
        pass

    def transcribe(self, samples, final):
        self.audio.append(weakref.ref(samples.base))
        if self._where == "model":
            raise Overloaded("It is full.")
        yield Step(self._stage, samples, 1)

    def _launch(self, inputs):
        def fail():
            try:
                raise MemoryError
            except MemoryError as error:
                raise ValueError(len(inputs)) from error

        return fail() if self._where == "launch" else fail


@pytest.mark.parametrize("where", ["model", "launch", "collect"])
async def test_a_failed_streams_audio_is_freed_without_the_garbage_collector(where):
    model = FailingRecogniser(where)
    gc.disable()
    try:
        async with local.run(Models(stt={"model": model}, vad=Detector())) as engine:
            streams = [engine.listen("model", partials=False) for _ in range(3)]
            for stream in streams:
                stream.feed(20 * WINDOW)
                stream.finish()
            for stream in streams:
                with pytest.raises(AntiphonError):
                    await anext(stream)
        await asyncio.sleep(0)
        assert model.audio and all(audio() is None for audio in model.audio)
    finally:
        gc.enable()


class Checksums:
    """A recogniser that hears a checksum of its audio."""

    device, incremental, max_seconds = "cpu", True, 600

    def open(self, options):
        return self

    def close(self):
        pass

    def transcribe(self, samples, final):
        yield from ()
        return f"{len(samples)} {zlib.crc32(samples)}"


async def final_of(stream):
    stream.finish()
    *_, final = [each async for each in stream]
    return final.text


def checksum(pcm):
    return f"{len(pcm) // 2} {zlib.crc32(pcm)}"


@pytest.mark.parametrize("in_flight", [False, True])
async def test_a_live_final_does_not_wait_for_the_scores_of_its_last_frame(in_flight):
    detector, pcm = Detector(), random.Random(0).randbytes(31 * WINDOW_BYTES)
    async with local.run(Models(stt={"model": Checksums()}, vad=detector)) as engine, asyncio.timeout(20):
        stream, other = engine.listen("model", partials=True), engine.detect()
        stream.feed(pcm[: 20 * WINDOW_BYTES])
        await anext(stream)
        detector.running.clear()
        try:
            stream.feed(pcm[20 * WINDOW_BYTES :])
            other.feed(WINDOW)
            if in_flight:
                await until(lambda: len(detector.steps) == 2)
            assert await final_of(stream) == checksum(pcm)
        finally:
            detector.running.set()
        assert (await anext(other)).scores == [1.0]


@pytest.mark.parametrize("live", [False, True])
@pytest.mark.parametrize("seed", range(5))
async def test_feeds_of_any_size_reach_the_recogniser_whole_and_in_order(seed, live):
    choices, fed = random.Random(seed), b""
    async with local.run(Models(stt={"model": Checksums()}, vad=Detector())) as engine, asyncio.timeout(20):
        stream = engine.listen("model", partials=False, live=live)
        for _ in range(20):
            stream.feed(pcm := choices.randbytes(2 * choices.choice([0, 1, 700, 4_608, 50_000, 600_001])))
            fed += pcm
            await asyncio.sleep(choices.choice([0, 0.002]))
        assert await final_of(stream) == checksum(fed + bytes(-len(fed) % WINDOW_BYTES))


class SlowChecksums(Checksums):
    def __init__(self):
        self.running = threading.Event()
        self._stage = Stage("slow", blocking(lambda inputs: [self.running.wait(20)] * len(inputs)), 8, 8)

    def transcribe(self, samples, final):
        if final:
            yield Step(self._stage, None, 1)
        return (yield from super().transcribe(samples, final))


@pytest.mark.parametrize("window", [WINDOW, BAD_WINDOW], ids=["scores", "raises"])
async def test_a_step_that_was_given_up_changes_nothing_in_the_final_under_way(window):
    detector, model, first = Detector(), SlowChecksums(), 20 * WINDOW
    async with local.run(Models(stt={"model": model}, vad=detector)) as engine, asyncio.timeout(20):
        stream, other = engine.listen("model", partials=True), engine.detect()
        stream.feed(first)
        await anext(stream)
        detector.running.clear()
        stream.feed(9 * window)
        await until(lambda: len(detector.steps) == 2)
        stream.finish()
        detector.running.set()
        other.feed(WINDOW)
        await anext(other)  # which is scored after that step
        model.running.set()
        assert (await anext(stream)).text == checksum(first + 9 * window)
