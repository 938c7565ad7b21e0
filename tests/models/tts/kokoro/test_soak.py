"""Memory and speed must level off, however many different lengths a model has seen."""

import os
import random
import time

import numpy as np
import psutil
import pytest

from antiphon.models.common import cpu
from tests import support
from tests.models.tts.kokoro.helpers import LONG, MEDIUM, SPEC, seeded, speak

SENTENCES = int(os.environ.get("ANTIPHON_TEST_SOAK", 2000))


def soak(model, count, longest):
    """The peak of resident MiB in each quarter of the run."""
    cpu.tune_process()  # the allocator as an engine has it
    draw, text, memory, pace = random.Random(0), f"{LONG} {MEDIUM} " * 5, [], []
    peaks = []
    for index in range(count):
        # Mostly short, to keep a CPU run within the hour, with the longest once in each quarter.
        quarter_begins = index % (count // 4) == 0
        length = longest if quarter_begins else min(2 + int(draw.lognormvariate(1.8, 1)), longest)
        started = time.perf_counter()
        [pcm] = speak(model, (text[:length], draw.choice(SPEC.voices), draw.uniform(*SPEC.speeds)))
        pace.append((time.perf_counter() - started) / len(pcm) * 24_000)
        memory.append(psutil.Process().memory_info().rss / 2**20)
        if len(memory) == count // 4:
            peaks.append(max(memory))
            print(f"{peaks[-1]:.0f} MiB, p95 of {np.percentile(pace, 95):.3f} s per second of audio")
            memory, pace = [], []
    return peaks


def test_memory_levels_off_in_a_small_network():
    peaks = soak(seeded(), 24, 40)
    assert peaks[-1] - peaks[1] < 100


@pytest.mark.slow
def test_memory_levels_off_over_many_sentences():
    peaks = soak(support.model(SPEC.id), SENTENCES, SPEC.max_phonemes)
    assert peaks[-1] < 1.1 * max(peaks[:2])
