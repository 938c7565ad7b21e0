"""What engine/interfaces.py and models/family.py promise, checked for every entry in the catalog.

One entry of each provider is checked in a usual run, and the others with `-m slow`. An entry runs on its real
weights if it can, else on the files that STAND_INS writes, else on its family's seeded weights.
"""

import contextlib
import dataclasses
import functools
import itertools
import re
from concurrent.futures import ThreadPoolExecutor
from pathlib import PurePath

import numpy as np
import pytest
import soxr

from antiphon import audio
from antiphon.engine.interfaces import VAD_WINDOW
from antiphon.engine.scheduling.stages import Step
from antiphon.engine.transcripts import DEFAULT_OPTIONS, text_of
from antiphon.errors import Unavailable
from antiphon.models import catalog, checks, loading
from antiphon.models.common.slots import Slots
from antiphon.models.family import family_of
from antiphon.models.host import Host
from antiphon.models.text import Script
from tests import prepare, recordings, support
from tests.models.stt.moonshine import oracle as moonshine
from tests.models.tts import kitten_files
from tests.models.tts.kokoro.helpers import decibels_apart
from tests.models.tts.pocket import oracles as pocket

# By provider: writes small files of the published layout into a models folder.
STAND_INS = {
    "moonshine": lambda folder, spec: moonshine.save_seeded(moonshine.toy_config(), folder / spec.repo),
    "phonon": lambda folder, spec: pocket.save_phonon(folder, pocket.TOY),
    "kitten": kitten_files.lay_out,
}


def entries(kind=None):
    """Runs a test for each entry of this kind."""
    usual = {spec.provider: catalog.find(None, spec.provider) for spec in catalog.MODELS.values()}
    usual |= {
        spec.provider: spec for spec in map(catalog.MODELS.get, reversed(prepare.MODELS))
    }  # the smallest
    specs = [
        pytest.param(spec, id=spec.id, marks=() if spec in usual.values() else pytest.mark.slow)
        for spec in catalog.MODELS.values()
        if kind in (None, spec.kind)
    ]
    return pytest.mark.parametrize("spec", specs, scope="module")


@pytest.fixture(scope="module")
def source(spec, tmp_path_factory):
    """A host that has the entry's files, or None."""
    real = support.host()
    if spec.provider in STAND_INS and not all(real.local_file(*spec.source(name)) for name in spec.files):
        STAND_INS[spec.provider](folder := tmp_path_factory.mktemp(spec.provider), spec)
        return Host("cpu", folder, folder)
    with contextlib.suppress(Unavailable):
        real.files(spec)
        return real


@pytest.fixture(scope="module")
def model(spec, source):
    if source and source.models_dir == support.MODELS_DIR:
        return support.model(spec.id)
    model = loading.load(spec, source or support.host(), seeded=not source)
    assert model.device == "cpu"
    return model


@pytest.fixture(autouse=True)
def all_state_is_given_back(monkeypatch):
    """Every slot and page that a test takes is free at its end, whether its work ended or was cancelled."""
    free_before, take = {}, Slots.take

    def watched(slots):
        free_before.setdefault(slots, slots.free)
        return take(slots)

    monkeypatch.setattr(Slots, "take", watched)
    yield
    assert {slots: slots.free for slots in free_before} == free_before


def cancel(work, after):
    """Close it as the scheduler does, once that many of its steps have run."""
    reply = None
    with contextlib.closing(work), contextlib.suppress(StopIteration):
        while True:
            item, reply = work.send(reply), None
            if isinstance(item, Step):
                if not after:
                    return
                (reply,), after = item.stage.launch([item.input])(), after - 1


def phonemes_of(text, spec):
    script = Script(catalog.choose_voice([spec.id]), live=False)
    (piece,) = (*script.feed(text), *script.finish())
    return piece.phonemes


@functools.cache
def clips():
    """Two sentences of clear speech, of different lengths."""
    piper = catalog.find("tts", "piper")
    work = support.model(piper.id).speak(phonemes_of("Thank you very much.", piper), "ljspeech", 1.0)
    spoken = soxr.resample(
        np.concatenate(support.run_together([work])[0][0]), audio.SPEAK_RATE, audio.LISTEN_RATE
    )
    return recordings.read(checks.CLIP), spoken


@pytest.mark.parametrize("entry", catalog.MODELS.values(), ids=catalog.MODELS)
def test_an_entry_has_a_family_and_pins_every_file(entry):
    assert callable(family_of(entry).load)
    assert all(re.fullmatch("[0-9a-f]{40}", entry.source(name)[2]) for name in entry.files)


@entries()
def test_a_file_that_is_cut_short_stops_the_load_with_its_path(spec, source, tmp_path):
    if not source:
        pytest.skip("its files cannot be had, and it has no stand-in")
    files = source.files(spec)
    links = {name: tmp_path / spec.source(name)[0] / name for name in files}
    for name, link in links.items():
        link.parent.mkdir(parents=True, exist_ok=True)
        link.symlink_to(files[name].resolve())
    # One file stands for all in a folder of voices.
    for name in {
        "voices" if PurePath(name).parent.name == "voices" else name: name for name in files
    }.values():
        with files[name].open("rb") as whole:
            start = whole.read(min(files[name].stat().st_size // 2, 100_000))
        links[name].unlink()
        links[name].write_bytes(start)
        with pytest.raises(Unavailable, match=re.escape(str(links[name]))):
            loading.load(spec, dataclasses.replace(source, models_dir=tmp_path))
        links[name].unlink()
        links[name].symlink_to(files[name].resolve())


def plain(text):
    """In 8 bits, a batch or a CPU can change a capital or a comma."""
    return re.findall(r"\w+", text.lower())


@pytest.fixture(scope="module")
def alone(model):
    """What a recogniser hears in each clip by itself."""
    return [plain(*support.transcribe(model, audio.to_samples(clip))) for clip in clips()]


@entries("stt")
class TestRecogniser:
    def test_a_batch_equals_each_alone_even_when_run_again(self, model, alone):
        assert alone[0] != alone[1]
        segments = [model.open(DEFAULT_OPTIONS) for _ in clips()]
        works = [support.final(segment, clip) for segment, clip in zip(segments, clips(), strict=True)]
        heard = [words for _, words in support.run_together(works, runs=2)]
        for segment in segments:
            segment.close()
        assert [plain(text_of(words)) for words in heard] == alone

        for words, clip in zip(heard, clips(), strict=True):
            assert all(0 <= word.start <= word.end <= len(clip) / audio.LISTEN_RATE + 0.1 for word in words)
            assert all(earlier.start <= later.start for earlier, later in itertools.pairwise(words))
            assert all(word.confidence is None or 0 <= word.confidence <= 1 for word in words)

    def test_partials_whether_finished_or_abandoned_do_not_change_the_final(self, model, alone):
        clip = clips()[0]
        with contextlib.closing(model.open(DEFAULT_OPTIONS)) as segment:
            support.run_together([segment.transcribe(clip[:VAD_WINDOW], False)])
            cancel(segment.transcribe(clip[: len(clip) // 2], False), after=0 if model.incremental else 1)
            [(_, words)] = support.run_together([support.final(segment, clip)])
        assert plain(text_of(words)) == alone[0]

    def test_a_segment_can_be_closed_before_its_final(self, model):
        model.open(DEFAULT_OPTIONS).close()
        with contextlib.closing(model.open(DEFAULT_OPTIONS)) as segment:
            cancel(segment.transcribe(clips()[1], True), after=0)
        assert model.max_seconds >= 5


@entries("tts")
def test_speech_in_a_batch_equals_each_alone_even_when_run_again_or_after_a_cancel(spec, model, monkeypatch):
    def speak(*requests, runs=1):
        spoken = support.run_together([model.speak(*request) for request in requests], runs)
        return [np.concatenate(chunks) for chunks, _ in spoken]

    if draw := getattr(model, "draw_noise", None):  # it samples, so give every piece the same draw
        noise = draw(1000)
        monkeypatch.setattr(model, "draw_noise", lambda frames: noise[:frames])
    first = phonemes_of("Not yet.", spec), spec.voices[0], 1.0
    second = phonemes_of("Yes, please.", spec), spec.voices[-1], spec.speeds[1]
    alone = speak(first) + speak(second)
    for steps in (0, 1):
        cancel(model.speak(*first), after=steps)
    for batched, wanted in zip(speak(first, second, runs=2), alone, strict=True):
        assert (batched.dtype, batched.ndim) == (np.int16, 1)
        assert batched.std() > 10
        assert decibels_apart(batched, wanted) < 0.1


@entries("turn")
def test_an_end_of_turn_model_gives_probabilities_and_a_batch_equals_each_alone(model):
    def judge(*heard):
        return [finished for _, finished in support.run_together([model.judge(clip) for clip in heard])]

    heard = clips()[0], clips()[0][: len(clips()[0]) // 2], np.tile(clips()[1], 10)
    together = judge(*heard)
    assert all(0 <= finished <= 1 for finished in together)
    assert together == pytest.approx([judge(clip)[0] for clip in heard], abs=0.05)


@entries("llm")
class TestChatModel:
    @staticmethod
    def ask(model, question, max_tokens=12, temperature=0):
        return model.reply([{"role": "user", "content": question}], max_tokens, temperature)

    def test_replies_side_by_side_equal_each_alone_even_after_a_cancel(self, model):
        questions = "What is the capital of Italy?", "Write a poem about the sea.", "What is two plus two?"
        alone = ["".join(self.ask(model, question)) for question in questions]
        assert all(alone) and len(set(alone)) > 1
        with contextlib.closing(self.ask(model, "Tell me a long story.", 500)) as cancelled:
            next(cancelled)
        with ThreadPoolExecutor() as threads:
            assert list(threads.map("".join, [self.ask(model, question) for question in questions])) == alone

    def test_a_sampled_reply_keeps_to_its_token_limit(self, model):
        assert len(list(self.ask(model, "Tell me a long story.", 5, 0.7))) <= 5
