"""Real models for tests, each loaded once per run."""

import asyncio
import functools
import inspect
import os
from pathlib import Path

import numpy as np
import pytest

from antiphon.audio import LISTEN_RATE, to_pcm
from antiphon.engine.interfaces import STEP_WINDOWS, VAD_WINDOW
from antiphon.engine.passes import Pass, Timeline
from antiphon.engine.scheduling.stages import Step
from antiphon.engine.transcripts import DEFAULT_OPTIONS, text_of
from antiphon.errors import Unavailable
from antiphon.models import catalog
from antiphon.models.host import Host

ROOT = Path(__file__).parent.parent
CACHE_DIR = Path(os.environ.get("XDG_CACHE_HOME", Path.home() / ".cache")) / "antiphon"
MODELS_DIR = CACHE_DIR / "test-models"
SPEECH_DIR = Path(os.environ.get("ANTIPHON_TEST_SPEECH", ROOT.parent / "shared" / "speech"))


def host(device="cpu"):
    return Host(device, CACHE_DIR, MODELS_DIR)


@functools.cache
def model(model_id, device="cpu"):
    from antiphon.models import loading  # a recording's replay imports this file, and has no espeak-ng

    try:
        return loading.load(catalog.MODELS[model_id], host(device))
    except Unavailable as error:
        if device == "cuda":  # a GPU machine may have no network, or no cuBLAS 12
            pytest.skip(f"{model_id}: {error}")
        raise


@functools.cache
def detector():
    from antiphon.models.turn import vad

    return vad.load(host())


def run_together(works, runs=1):
    """Drive generators in lockstep, batching their steps. For each: (what else it yielded, its result).

    Each batch is run `runs` times, and the last counts.
    """
    yielded, results = [[] for _ in works], [None] * len(works)
    replies = dict.fromkeys(range(len(works)))
    while replies:
        batches = {}
        for index, reply in replies.items():
            try:
                item = works[index].send(reply)
                while not isinstance(item, Step):
                    yielded[index].append(item)
                    item = next(works[index])
                batches.setdefault(item.stage, {})[index] = item.input
            except StopIteration as end:
                results[index] = end.value
        replies = {}
        for stage, inputs in batches.items():
            for _ in range(runs):
                replies.update(zip(inputs, stage.launch(list(inputs.values()))(), strict=True))
    return list(zip(yielded, results, strict=True))


def final(recognition, pcm):
    """Work that gives a final's words, with their times estimated where the engine would."""
    heard = yield from recognition.transcribe(pcm, True)
    return Pass(heard, len(pcm) / LISTEN_RATE, Timeline()).segment_words()


def transcribe(model, *clips, options=DEFAULT_OPTIONS):
    """Each clip's text, straight from a recogniser and in one batch. Samples are from -1 to 1."""
    recognitions = [model.open(options) for _ in clips]
    results = run_together(
        [final(each, to_pcm(clip)) for each, clip in zip(recognitions, clips, strict=True)]
    )
    for recognition in recognitions:
        recognition.close()
    return [text_of(words) for _, words in results]


def score(model, calls, states=None):
    """The score of every window of each caller's PCM, from shared steps. Any `states` are updated."""
    states, scores = states or [model.initial_state] * len(calls), [[] for _ in calls]
    windows = [np.reshape(call, (-1, VAD_WINDOW)) for call in calls]
    while left := [i for i, own in enumerate(windows) if len(scores[i]) < len(own)]:
        parts = [windows[i][len(scores[i]) :][:STEP_WINDOWS].tobytes() for i in left]
        [(_, scored)] = run_together([model.score(parts, [states[i] for i in left])])
        for i, more, state in zip(left, *scored, strict=True):
            scores[i] += more
            states[i] = state
    return scores


def transcripts(folder):
    rows = (line.split("\t") for line in (folder / "transcripts.tsv").read_text().splitlines())
    return {folder / name: text for name, text in rows}


async def until(condition, timeout=120):
    """Wait for `condition`, plain or async, to be true, and return what it gave."""
    async with asyncio.timeout(timeout):
        while True:
            outcome = condition()
            if outcome := await outcome if inspect.isawaitable(outcome) else outcome:
                return outcome
            await asyncio.sleep(0.02)
