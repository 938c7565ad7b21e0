import argparse
import contextlib

import numpy as np
import pytest

from antiphon.audio import LISTEN_RATE
from antiphon.bench import gpu_cost, stand_in
from antiphon.bench.gpu_cost import Estimate
from antiphon.bench.reports import report
from antiphon.bench.reports.report import StandIn
from antiphon.engine.scheduling.stages import MAIN_LANE
from antiphon.engine.streams.trimming import Trimmer
from antiphon.engine.transcripts import DEFAULT_OPTIONS
from tests import support


def test_streams_overlap_their_waits_and_share_the_time_that_fills_the_gpu():
    timeline = stand_in.Timeline()
    long, queued = (timeline.add("vocode", Estimate(10, 8), 0) for _ in range(2))
    short = timeline.add("plan", Estimate(4, 1), 1)
    assert (short.done_at, long.done_at, queued.done_at) == (5, 11, 21)
    assert timeline.add("recognise", Estimate(30, 30), 15).done_at == 15 + 6 + 30


def test_flat_waits_do_not_delay_other_streams():
    timeline = stand_in.Timeline()
    launches = [timeline.add(stream, Estimate(2, 0), 0) for stream in "aaba"]
    assert [each.done_at for each in launches] == [2, 4, 2, 6]


def test_an_estimate_grows_with_the_batch_and_with_its_longest_sequence():
    small, large, long = (
        gpu_cost.estimate("kokoro.Vocoder", *each) for each in ((99, 99), (999, 99), (999, 999))
    )
    assert 0 < small.busy_seconds < small.seconds < large.seconds < long.seconds
    assert long.busy_seconds == large.busy_seconds


@pytest.mark.parametrize("name", ["parakeet", "moonshine"])
def test_each_recogniser_gives_words_at_the_pace_of_speech(host, name):
    ((model_id, model),) = stand_in.load(host, [name], StandIn(), speaks=False).stt.items()
    with contextlib.ExitStack() as stack:
        works = [
            support.final(
                stack.enter_context(contextlib.closing(model.open(DEFAULT_OPTIONS))),
                np.ones(seconds * LISTEN_RATE, np.int16),
            )
            for seconds in (3, 12)
        ]
        (_, few), (_, many) = support.run_together(works)
    assert model_id.startswith(name) and 9 <= len(few) <= 12 and 36 <= len(many) <= 48


def test_kokoro_plans_on_its_own_lane_and_loses_the_share_of_silence_that_real_weights_do(host):
    (model,) = stand_in.load(host, [], StandIn()).tts.values()
    assert next(model.speak("a", "af_heart", 1.0)).stage.lane != MAIN_LANE
    (([sentence], _), ([word], _)) = support.run_together(
        [model.speak("a" * n, "af_heart", 1.0) for n in (83, 1)]
    )
    assert len(Trimmer().push(sentence)) / len(sentence) == pytest.approx(0.86, abs=0.01)
    assert len(Trimmer().push(word)) > len(word) / 2


def test_a_flat_wait_can_be_asked_for():
    report.add_stand_in_flag(parser := argparse.ArgumentParser())
    flat, estimated, neither = (
        parser.parse_args(flags).stand_in for flags in (["--stand-in-ms", "2"], ["--stand-in"], [])
    )
    assert (flat, estimated, neither) == (StandIn(2), StandIn(), None)
    assert "a wait of 2 ms" in flat.note
