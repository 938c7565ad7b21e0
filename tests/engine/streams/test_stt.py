"""Listening through the engine, with the real Whisper and Silero."""

import asyncio
import contextlib
import io
import threading

import numpy as np
import pytest
import soundfile
import soxr

from antiphon import audio
from antiphon.engine import local
from antiphon.engine.interfaces import Models
from antiphon.engine.ipc import messages
from antiphon.engine.scheduling.policy import Urgency
from antiphon.engine.scheduling.stages import Stage, Step, blocking
from antiphon.engine.scheduling.tuning import Tuning
from antiphon.engine.streams import stt as streams
from antiphon.engine.transcripts import spread
from antiphon.errors import InvalidInput, Overloaded
from tests import support
from tests.recordings import REFERENCE_ERROR_RATES, error_rate, normalise, read, silence
from tests.support import detector

TINY, BASE = "whisper/tiny", "whisper/base"
RATE = audio.LISTEN_RATE
FRAME = RATE // 10
# Recordings that even the smallest model gets right.
CLEAR = (
    "1688-142285-0008",
    "533-1066-0008",
    "533-1066-0006",
    "533-1066-0007",
    "533-1066-0009",
    "367-130732-0001",
    "367-130732-0004",
)
# Format, sample type, rate, channels, and the points of word error rate that it may cost.
FILES = {
    "8 kHz": ("WAV", "PCM_16", 8_000, 1, 5),
    "44.1 kHz stereo 24-bit": ("WAV", "PCM_24", 44_100, 2, 1),
    "48 kHz float": ("WAV", "FLOAT", 48_000, 1, 1),
    "FLAC": ("FLAC", "PCM_16", 48_000, 2, 1),
    "MP3": ("MP3", None, 44_100, 2, 5),
    "Ogg": ("OGG", "VORBIS", 44_100, 1, 5),
}


class Listener:
    def __init__(self, client):
        self.client = client

    async def call(self, *parts, frame=FRAME):
        """The final transcript of audio sent as a caller sends it."""
        pcm = np.concatenate([silence(0), *parts])
        with self.client.listen("model", partials=False) as stream:
            for start in range(0, len(pcm), frame):
                stream.feed(pcm[start : start + frame].tobytes())
            stream.finish()
            [transcript] = [each async for each in stream]
        assert transcript.final
        return transcript.text

    async def file(self, file):
        return await self.client.transcribe("model", audio.decode(file))

    async def totals(self):
        [status] = await self.client.inspect()
        return [totals for name, totals in status.stages.items() if name != "vad"]

    async def passes(self):
        return sum(totals.jobs for totals in await self.totals())


@contextlib.asynccontextmanager
async def listening(model, **options):
    recogniser = support.model(model) if isinstance(model, str) else model
    async with local.run(Models(stt={"model": recogniser}, vad=detector()), **options) as client:
        yield Listener(client)


@pytest.fixture
async def tiny():
    async with listening(TINY) as listener:
        yield listener


@pytest.fixture(scope="module")
def said(speech_dir):
    return support.transcripts(speech_dir)


@pytest.fixture(scope="module")
def clear(speech_dir, said):
    return {speech_dir / f"{name}.flac": said[speech_dir / f"{name}.flac"] for name in CLEAR[:2]}


def saved_as(kind, path):
    format, subtype, rate, channels, _ = FILES[kind]
    samples = soxr.resample(audio.to_samples(read(path)), RATE, rate).clip(-1, 1)
    file = io.BytesIO()
    soundfile.write(file, np.tile(samples[:, None], channels), rate, subtype, format=format)
    return file


def without_pauses(path):
    pcm = read(path)
    windows = pcm[: len(pcm) // 512 * 512].reshape(-1, 512)
    [scores] = support.score(detector(), [windows])
    return windows[np.convolve(np.array(scores) > 0.5, np.ones(5), "same") > 0].ravel()


async def keep_quiet(stream):
    while True:
        stream.feed(silence(0.1).tobytes())
        await asyncio.sleep(0.02)


@pytest.mark.parametrize("sound", ["nothing", "zeros", "faint hiss", "loud hiss", "rumble"])
async def test_no_speech_gives_no_words_and_no_model_call(tiny, sound):
    noise = np.random.default_rng(0).normal(size=2 * RATE)
    samples = {
        "nothing": noise[:0],
        "zeros": 0 * noise,
        "faint hiss": 0.003 * noise,
        "loud hiss": 0.2 * noise,
        "rumble": np.convolve(noise, np.full(20, 0.02)),
    }[sound]
    assert await tiny.call(audio.to_pcm(samples)) == ""
    assert await tiny.passes() == 0


@pytest.mark.parametrize("model", [TINY, pytest.param(BASE, marks=pytest.mark.slow)])
async def test_a_minute_without_a_pause_has_every_part_once(model, said):
    paths = [path for path in said if path.name.startswith(("1688", "533-1066-0005")) or path.stem in CLEAR]
    parts, texts = [without_pauses(path) for path in paths], [said[path] for path in paths]
    assert sum(map(len, parts)) >= 60 * RATE
    async with listening(model) as listener:
        heard = await listener.call(*parts)
    assert error_rate([" ".join(texts)], [heard]) < REFERENCE_ERROR_RATES[model]
    words = normalise(heard).split()
    for text in texts:
        expected = normalise(text).split()
        assert sum(word in words for word in expected) > len(expected) / 2


async def test_speech_on_both_sides_of_a_long_pause_is_heard_once(tiny, clear):
    first, second = map(read, clear)
    assert error_rate([" ".join(clear.values())], [await tiny.call(first, silence(5), second)]) < 0.1


@pytest.mark.parametrize("lead", [0, 0.5, 2])
async def test_a_one_word_answer_keeps_its_onset(speech_dir, lead):
    async with listening(BASE) as base:
        heard = await base.call(silence(lead), read(speech_dir / "short" / "6_jackson_0.wav"))
    assert normalise(heard) == "6"


@pytest.mark.parametrize("lead", [0, 0.5, 2])
async def test_every_one_word_answer_reaches_the_recogniser_whole(speech_dir, lead):
    for path in support.transcripts(speech_dir / "short"):
        pcm, recorder = read(path), Recorder(incremental=False)
        async with listening(recorder) as listener:
            assert await listener.call(silence(lead), pcm)
        assert pcm[: len(pcm) * 3 // 4].tobytes() in recorder.calls[-1][0].tobytes()


@pytest.mark.parametrize("kind", FILES)
async def test_a_file_as_users_save_it_is_understood(tiny, clear, kind):
    path, text = next(iter(clear.items()))
    lossless = FILES[kind][-1] == 1
    assert error_rate([text], [await tiny.file(saved_as(kind, path))]) <= (0 if lossless else 0.2)


async def test_the_final_is_made_during_a_pause(tiny, clear):
    path, text = next(iter(clear.items()))
    with tiny.client.listen("model", partials=False) as stream:
        stream.feed(read(path).tobytes())
        async with asyncio.timeout(60):
            while not await tiny.passes():
                stream.feed(silence(0.1).tobytes())
                await asyncio.sleep(0.02)
        stream.finish()
        assert normalise((await anext(stream)).text) == normalise(text)
    assert await tiny.passes() == 1


async def test_speech_after_a_pause_replaces_the_early_transcript(tiny, clear):
    first, second = map(read, clear)
    with tiny.client.listen("model", partials=True) as stream:
        stream.feed(first.tobytes())
        quiet = asyncio.create_task(keep_quiet(stream))
        early = await asyncio.wait_for(anext(stream), 60)
        quiet.cancel()
        stream.feed(second.tobytes())
        stream.finish()
        *_, final = [each async for each in stream]
    assert (early.final, final.final) == (False, True)
    assert error_rate([next(iter(clear.values()))], [early.text]) < 0.1
    assert error_rate([" ".join(clear.values())], [final.text]) < 0.1


async def test_callers_share_a_model_call_and_keep_their_own_words(clear):
    async with listening(TINY, batch_seconds=600) as listener:
        heard = await asyncio.gather(*(listener.call(read(path)) for path in [*clear, *clear]))
        [totals] = await listener.totals()
    assert error_rate([*clear.values()] * 2, heard) < 0.1
    assert totals.largest_batch > 1


async def test_half_a_sample_fails_that_stream(tiny):
    with tiny.client.listen("model", partials=False) as stream, pytest.raises(InvalidInput, match="even"):
        stream.feed(b"\0")
        await anext(stream)


class Recorder:
    """A recogniser that notes what it is given."""

    device, max_seconds = "cpu", 29.5

    def __init__(self, incremental, room=100):
        self.room, self.most_open = room, 0
        self.incremental, self.calls, self.open_segments = incremental, [], 0
        self._stage = Stage("recorder", blocking(list), max_rows=8, max_size=8)

    def open(self, options):
        if self.open_segments == self.room:
            raise Overloaded("Full.")
        self.open_segments += 1
        self.most_open = max(self.most_open, self.open_segments)
        return self

    def close(self):
        self.open_segments -= 1

    def transcribe(self, samples, final):
        text = yield Step(self._stage, f"{len(samples)} samples", 1)
        self.calls.append((samples.copy(), final))
        return spread(text, 0, len(samples) / RATE)


async def test_an_incremental_recogniser_gets_growing_audio_and_one_final(clear):
    recorder, (first, second) = Recorder(incremental=True), map(read, clear)
    async with listening(recorder) as listener:
        with listener.client.listen("model", partials=True) as stream:
            stream.feed(first.tobytes())
            await asyncio.wait_for(anext(stream), 60)
            stream.feed(second.tobytes())
            stream.finish()
            *_, final = [each async for each in stream]
    *partials, (whole, is_final) = recorder.calls
    assert is_final and final.text == f"{len(whole)} samples"
    assert all(not is_final and np.array_equal(part, whole[: len(part)]) for part, is_final in partials)
    assert recorder.open_segments == 0


class SlowPartials(Recorder):
    """Its partials run on a lane of their own, and end only when the test lets them, or raise."""

    def __init__(self, error=None):
        super().__init__(incremental=False)
        self.began, self.may_end, self._error = threading.Event(), threading.Event(), error
        self._partials = Stage("partials", blocking(self._run), max_rows=8, max_size=8, lane="partials")

    def _run(self, inputs):
        self.began.set()
        if self._error:
            raise self._error
        self.may_end.wait(60)
        return inputs

    def transcribe(self, samples, final):
        if not final:
            yield Step(self._partials, None, 1)
        return (yield from super().transcribe(samples, final))


@pytest.mark.parametrize("error", [None, Overloaded("Full."), RuntimeError("A fault.")])
async def test_a_final_neither_waits_for_a_partial_nor_fails_with_it(clear, error):
    model, pcm = SlowPartials(error), without_pauses(next(iter(clear)))
    async with listening(model) as listener:
        with listener.client.listen("model", partials=True) as stream:
            stream.feed(pcm[:RATE].tobytes())
            await support.until(model.began.is_set)
            stream.feed(pcm[RATE:].tobytes())
            stream.finish()
            [final] = [each async for each in stream]
        assert final.final and final.text.endswith("samples")
        assert [is_final for _, is_final in model.calls] == [True]
        model.may_end.set()


async def test_an_update_holds_only_the_open_segment_and_a_recording_takes_no_live_priority(clear):
    pcm, sent, urgencies = read(next(iter(clear))), [], set()
    with local.running(Models(stt={"model": Recorder(False)}, vad=detector()), Tuning()) as (engine, _):
        client, start = local.attach(engine), engine.scheduler.start
        engine.scheduler.start = lambda task: urgencies.add(task.urgency) or start(task)
        with client.listen("model", partials=True, live=False) as stream:
            stream.receive = lambda event, receive=stream.receive: sent.append(event) or receive(event)
            stream.feed(np.tile(pcm, 30).tobytes())
            stream.finish()
            *_, final = [each async for each in stream]
    updates = [event.words for event in sent if isinstance(event, messages.Words)]
    assert len(updates) > 1 and [word for words in updates for word in words] == final.words
    assert urgencies == {Urgency.BACKGROUND}


async def test_frames_too_short_to_score_cross_the_link_together(clear):
    pcm, recorder, sent = read(next(iter(clear))), Recorder(incremental=True), []
    async with listening(recorder) as listener:
        [link] = listener.client.links
        link.send = lambda request, send=link.send: sent.append(request) or send(request)
        await listener.call(pcm, frame=FRAME // 5)
    feeds = [each.pcm for each in sent if isinstance(each, messages.Feed)]
    assert b"".join(feeds) == pcm.tobytes()
    assert all(0.25 < len(feed) / 2 / RATE <= 0.31 for feed in feeds[:-1])


async def test_a_long_recording_holds_few_slots_and_waits_for_them(clear, monkeypatch):
    monkeypatch.setattr(streams, "_RETRY_SECONDS", 0.01)
    recording, texts = [read(next(iter(clear)))] * 40, []
    for room in (100, 1):
        recorder = Recorder(incremental=True, room=room)
        async with listening(recorder) as listener:
            texts.append(await listener.client.transcribe("model", recording))
        assert len(recorder.calls) > 4 >= recorder.most_open
        assert recorder.open_segments == 0
    assert texts[0] == texts[1]


async def test_a_full_recogniser_refuses_a_caller_at_once_and_a_recording_in_the_end(clear, monkeypatch):
    path = next(iter(clear))
    async with listening(Recorder(incremental=True, room=0)) as listener:
        with pytest.raises(Overloaded):
            await listener.call(read(path))
        monkeypatch.setattr(streams, "_PATIENCE_SECONDS", 0.1)
        with pytest.raises(Overloaded):
            await listener.file(path)


@pytest.mark.slow
@pytest.mark.parametrize("model", REFERENCE_ERROR_RATES)
async def test_gating_costs_no_accuracy(model, said):
    async with listening(model) as listener:
        rate = error_rate(said.values(), [await listener.call(read(path)) for path in said])
    print(f"{model}: {rate:.1%}")
    assert rate <= REFERENCE_ERROR_RATES[model] + 0.01


@pytest.mark.slow
@pytest.mark.parametrize("lead", [0, 0.5, 2])
async def test_most_one_word_answers_are_understood(speech_dir, lead):
    answers = support.transcripts(speech_dir / "short")
    async with listening(BASE) as base:
        heard = [await base.call(silence(lead), read(path)) for path in answers]
    rate = error_rate(answers.values(), heard)
    print(f"after {lead} s: {rate:.0%}")
    assert all(heard) and rate <= 0.3


@pytest.mark.slow
async def test_file_formats_cost_little_accuracy(said):
    async with listening(BASE) as base:
        clean = error_rate(said.values(), [await base.file(path) for path in said])
        rates = {
            kind: error_rate(said.values(), [await base.file(saved_as(kind, path)) for path in said])
            for kind in FILES
        }
    print(f"clean: {clean:.1%}", *(f"{kind}: {rate:.1%}" for kind, rate in rates.items()), sep="\n")
    assert [kind for kind, rate in rates.items() if rate > clean + FILES[kind][-1] / 100] == []
