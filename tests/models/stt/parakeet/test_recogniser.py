"""Parakeet through the engine, as a CPU runs it by default."""

import itertools
import random

import jiwer
import numpy as np
import pytest

from antiphon import audio
from antiphon.engine.transcripts import SttOptions, text_of
from antiphon.models.stt.parakeet.vocabulary import Token, Vocabulary
from antiphon.models.text.keyterms import respell
from tests import support
from tests.models.stt.listening import DIGITS, dictate, digits_in, hear, synthesise
from tests.models.stt.parakeet.helpers import SPEC, real_checkpoint, sentence
from tests.recordings import error_rate, normalise, read, silence

ENGLISH = SttOptions("en")
slow = pytest.mark.slow


@pytest.fixture(scope="module")
def said(speech_dir):
    return support.transcripts(speech_dir)


def test_tokens_become_words_whose_times_leave_out_punctuation():
    tokenizer = real_checkpoint().tokenizer
    ids = list(
        map(
            tokenizer.token_to_id,
            ["▁¿", "V", "ale", "▁", "2", "5", "▁", "€", "?", "▁S", "í", "▁-", "<unk>", "▁no", "."],
        )
    )
    words = Vocabulary(tokenizer).words([Token(token, row, 1, -0.1) for row, token in enumerate(ids)], 10)
    assert [word.text for word in words] == [" ¿Vale", " 25", " €?", " Sí -", " no."]
    assert words[0].start == pytest.approx(10.08) and words[-1].end == pytest.approx(
        10 + 0.08 * (len(ids) - 1)
    )
    assert words[1].confidence == pytest.approx(np.exp(-0.2))


async def test_words_are_timed_in_the_original_audio():
    pcm = sentence()
    first, last = np.flatnonzero(abs(pcm) > 1000)[[0, -1]] / 16_000
    [words] = await hear(
        SPEC.id, [np.concatenate([silence(3), pcm, silence(40), pcm])], SttOptions(word_times=True)
    )
    assert normalise(text_of(words)) == " ".join(["the morning train leaves from the old station"] * 2)
    for own, offset in ((words[:8], 3), (words[8:], 43 + len(pcm) / 16_000)):
        assert [own[0].start, own[-1].end] == pytest.approx([offset + first, offset + last], abs=0.3)
    assert all(a.start < a.end <= b.start for a, b in itertools.pairwise(words))
    assert np.median([word.confidence for word in words]) > 0.9


def test_a_partial_costs_no_more_late_in_a_long_utterance(said):
    paths = [path for path in said if path.name.startswith("533")][5:]
    samples = np.concatenate([read(path) for path in paths])[: 17 * 16_000]
    recognition, rows = support.model(SPEC.id).open(ENGLISH), []
    for end in range(32_000, len(samples) + 1, 24_000):
        rows.append(next(recognition.transcribe(samples[:end], False)).size)
        [(_, words)] = support.run_together([recognition.transcribe(samples[:end], False)])
    assert max(rows) * 0.08 < 8.3
    assert (
        error_rate(support.transcribe(support.model(SPEC.id), audio.to_samples(samples)), [text_of(words)])
        < 0.15
    )


def test_a_partial_after_an_early_final_keeps_its_words():
    recognition, samples = support.model(SPEC.id).open(ENGLISH), np.tile(sentence(), 4)
    lengths = [
        len(support.run_together([recognition.transcribe(samples[: int(seconds * 16_000)], final)])[0][1])
        for seconds, final in ((2, False), (8.2, True), (9.5, False))
    ]
    assert lengths == sorted(lengths) and 24 < lengths[-1] <= 32


@pytest.mark.parametrize("every", [10, pytest.param(1, marks=slow)])
async def test_one_word_answers(speech_dir, every):
    paths = sorted(path for folder in ("digits", "short") for path in (speech_dir / folder).glob("*.wav"))
    clips = [np.concatenate([silence(0.5), read(path)]) for path in paths[::every]]
    heard = [normalise(text_of(words)) for words in await hear(SPEC.id, clips, ENGLISH)]
    wrong = [text != normalise(DIGITS[int(p.name[0])]) for p, text in zip(paths[::every], heard, strict=True)]
    print(f"{sum(wrong)} of {len(wrong)} wrong")
    assert np.mean(wrong) <= 0.15


@pytest.mark.parametrize("others", [2, pytest.param(23, marks=slow)])
async def test_dictated_numbers_keep_their_repeats(speech_dir, others):
    draw = random.Random(7)
    numbers = ["4" + "1" * 15]
    numbers += [
        "".join(str(draw.randrange(10)) * draw.choice([1, 1, 2, 4]) for _ in range(6)) for _ in range(others)
    ]
    clips = [dictate(speech_dir, number, seed) for seed, number in enumerate(numbers)]
    heard = [digits_in(text_of(words)) for words in await hear(SPEC.id, clips, ENGLISH)]
    print(f"{jiwer.cer(numbers, heard):.1%} of {len(''.join(numbers))} digits wrong")
    assert jiwer.cer(numbers, heard) < 0.05


async def test_speech_from_the_first_sample_gains_no_word_at_its_end(speech_dir):
    takes = [speech_dir / f"digits/{digit}_jackson_{i % 4 + 1}.wav" for i, digit in enumerate("7700112")]
    [words] = await hear(
        SPEC.id, [np.concatenate([np.r_[read(take), silence(0.1)] for take in takes])], ENGLISH
    )
    assert digits_in(text_of(words)) == "7700112"


async def test_keyterms_are_spelled_as_given():
    [words] = await hear(SPEC.id, [synthesise("I take Eliquis and Xeljanz.")], ENGLISH)
    assert (
        text_of(respell(words, SttOptions("en", ("Xeljanz", "Humira", "Eliquis"))))
        == "I take Eliquis and Xeljanz."
    )


@slow
async def test_word_errors_alone_joined_and_with_keyterms_that_are_not_said(said):
    clips = [read(path) for path in said]
    heard = await hear(SPEC.id, clips, ENGLISH)
    alone = error_rate(said.values(), map(text_of, heard))
    unsaid = (support.ROOT / "tests/models/stt/keyterms.txt").read_text().splitlines()
    with_terms = error_rate(
        said.values(), [text_of(respell(words, SttOptions("en", tuple(unsaid)))) for words in heard]
    )
    groups = np.array_split(np.arange(len(clips)), 5)  # each about a minute
    heard = await hear(SPEC.id, [np.concatenate([clips[i] for i in group]) for group in groups], ENGLISH)
    texts = list(said.values())
    joined = error_rate([" ".join(texts[i] for i in group) for group in groups], map(text_of, heard))
    print(f"alone {alone:.1%}, with {len(unsaid)} keyterms {with_terms:.1%}, joined {joined:.1%}")
    assert alone <= 0.05 and with_terms < alone + 0.003 and joined < alone + 0.01
