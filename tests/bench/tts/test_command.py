import argparse
import itertools
import json
import time

import numpy as np
import pytest

from antiphon.bench import corpus
from antiphon.bench.tts import command as tts
from antiphon.errors import Unavailable
from antiphon.models import catalog, loading
from tests import support


def arguments(*flags):
    parser = argparse.ArgumentParser()
    tts.add_arguments(parser)
    return parser.parse_args(flags)


def test_no_sentence_repeats():
    sentences = list(itertools.islice(corpus.sentences(), 20_000))
    assert len(set(sentences)) == len(sentences)
    assert sentences[:5] == list(itertools.islice(corpus.sentences(), 5))


@pytest.mark.parametrize("model", ["piper", pytest.param("kokoro", marks=pytest.mark.slow)])
async def test_it_reports_both_systems_on_the_same_speech(model, host, capsys, monkeypatch):
    loaded = support.model(catalog.find("tts", model).id)
    monkeypatch.setattr(loading, "load", lambda spec, host, seeded: loaded)
    report = await tts.measure(
        arguments("--tts", model, "--batch", "1", "3", "--count", "3", "--replies", "1"), host
    )
    report.show(as_json=True)
    shown = json.loads(capsys.readouterr().out)

    peer, solo, batched = shown["tables"]["throughput"]
    assert [peer["system"], solo["system"], batched["batch"]] == ["ONNX Runtime", "Antiphon", 3]
    assert solo["mean_batch"] == 1
    assert (batched["mean_batch"] > 1) == (loaded.vocode.max_rows > 1)  # in 8 bits Kokoro makes no batches
    assert solo["speech_seconds"] == pytest.approx(peer["speech_seconds"], rel=0.15)
    assert all(0 < row["x_real_time"] <= row["x_untrimmed"] for row in (peer, solo, batched))
    assert all(0 < row["ready_p50_ms"] <= row["audible_p50_ms"] for row in shown["tables"]["first_sound"])
    assert shown["settings"]["weights"] == "real"
    assert {"cpu", "torch", "onnxruntime"} <= shown["environment"].keys()

    report.show(as_json=False)
    assert "x real time" in capsys.readouterr().out


def test_leading_silence_counts_toward_the_first_audible_sample(monkeypatch):
    monkeypatch.setattr(time, "perf_counter", iter([10.0, 10.1, 10.2]).__next__)
    stopwatch = tts.Stopwatch()
    stopwatch.start()
    assert not stopwatch.hears(np.zeros(12_000, np.int16))
    assert stopwatch.hears(np.repeat([0, -9000], 2400).astype(np.int16))
    assert (stopwatch.ready, stopwatch.audible) == ([pytest.approx(0.1)], [pytest.approx(0.7)])


def test_a_count_below_one_is_refused(capsys):
    with pytest.raises(SystemExit):
        arguments("--batch", "0")
    assert "--batch: must be a whole number of at least 1" in capsys.readouterr().err


async def test_seeded_weights_need_no_files_and_are_labelled(monkeypatch):
    def offline(self, repo, path, revision=None):
        raise Unavailable("no network")

    monkeypatch.setattr(type(support.host()), "file", offline)
    flags = ("--tts", "piper", "--seeded", "--batch", "1", "--count", "1", "--replies", "1")
    report = await tts.measure(arguments(*flags), support.host())
    assert report.settings["weights"] == "seeded"
    assert report.tables["throughput"][0]["speech_seconds"] > 1
    assert report.notes[0].startswith("No peer was timed")
