import asyncio
import dataclasses

import numpy as np
import pytest

from antiphon.engine import local
from antiphon.engine.interfaces import VAD_WINDOW, Models
from antiphon.errors import InvalidInput
from antiphon.models import checks, loading
from tests import recordings, support

TURN = "smart-turn/v3.2"


@pytest.fixture(scope="module")
def models():
    return Models(turn={TURN: support.model(TURN)}, vad=support.detector())


@pytest.fixture(scope="module")
def sentence():
    pcm = recordings.read(checks.CLIP)
    return pcm[: len(pcm) // VAD_WINDOW * VAD_WINDOW]


async def test_every_window_is_scored_once_however_it_is_fed(models, sentence):
    windows = sentence.reshape(-1, VAD_WINDOW)
    [expected] = support.score(models.vad, [windows])
    async with local.run(models) as engine:
        with engine.detect() as detecting:
            for part in np.split(windows, [1, 2, 9, 30]):
                detecting.feed(part.tobytes())
            scores = []
            while len(scores) < len(windows):
                scores += (await anext(detecting)).scores
        assert scores == pytest.approx(expected, abs=1e-4)
        assert (await engine.inspect())[0].streams == 0


async def test_callers_share_the_detectors_steps_and_keep_their_own_scores(models, sentence):
    pause = np.zeros(8 * VAD_WINDOW, np.int16)
    calls = [np.concatenate([sentence[i * VAD_WINDOW :], pause, sentence]) for i in range(5)]
    async with local.run(models) as engine:
        streams = [engine.detect() for _ in calls]
        for stream, pcm in zip(streams, calls, strict=True):
            stream.feed(pcm.tobytes())
        await asyncio.sleep(0)
        streams.pop(0).cancel()
        for stream, pcm in zip(streams, calls[1:], strict=True):
            [alone] = support.score(models.vad, [pcm])
            assert (await anext(stream)).scores == pytest.approx(alone, abs=1e-4)
        [status] = await engine.inspect()
    assert status.stages["vad"].largest_batch >= len(streams)


async def test_part_of_a_window_is_refused(models):
    async with local.run(models) as engine:
        detecting = engine.detect()
        detecting.feed(bytes(100))
        with pytest.raises(InvalidInput, match="whole windows"):
            await anext(detecting)


async def test_verdicts_that_would_come_too_late_are_dropped(models, sentence):
    async with local.run(models) as engine:
        streams = [engine.judge(TURN, sentence.tobytes()) for _ in range(300)]
        streams.pop().cancel()
        verdicts = [verdict.finished for stream in streams async for verdict in stream]
        assert 0 < len(verdicts) < len(streams)
        assert min(verdicts) > 0.5
        assert (await engine.inspect())[0].streams == 0


async def test_without_the_model_the_start_goes_on_and_says_so(host):
    async def refuse(spec):
        raise InvalidInput("it is not there")

    lines = []
    await loading.obtain("turn", [], dataclasses.replace(host, report=lines.append), refuse)
    assert "silence alone" in lines[-1]
