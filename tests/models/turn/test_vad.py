import subprocess
import sys

import numpy as np
import pytest
import soxr
import torch

from antiphon import audio
from antiphon.engine.interfaces import VAD_WINDOW
from antiphon.models.common.graphs import Graphs
from antiphon.models.turn import vad
from antiphon.models.turn.vad.gpu import TorchNetwork
from antiphon.models.turn.vad.silero import RESET_BELOW, RESET_WINDOWS, Silero, read_weights
from tests import support

PHONEMES = "ɪz ˈɛnɪbˌɒdi ðˈeə? aɪ wʊd lˈaɪk tə bˈʊk ɐ tˈeɪbəl."
CALLERS, WINDOWS = 6, 150


@pytest.fixture(scope="module")
def calls():
    """[callers, windows, samples] of speech and pauses, each at its own level, offset and noise."""
    work = support.model("piper/ljspeech-medium").speak(PHONEMES, "ljspeech", 1.0)
    pcm = np.concatenate(support.run_together([work])[0][0])
    speech = soxr.resample(audio.to_samples(pcm), audio.SPEAK_RATE, audio.LISTEN_RATE)
    call = np.resize(np.pad(speech, (0, audio.LISTEN_RATE)), WINDOWS * VAD_WINDOW)
    random = np.random.default_rng(0)
    rows = [
        np.roll(call, 9_001 * i) / (i + 1) + random.normal(0, i / 2_000, len(call)) for i in range(CALLERS)
    ]
    return audio.to_pcm(np.array(rows)).reshape(CALLERS, WINDOWS, VAD_WINDOW)


@torch.no_grad()
def with_resets(model, windows):
    """The package's model, with its memory cleared after each pause as ours is."""
    model.reset_states()
    scores = []
    for window in windows:
        scores.append(model(torch.tensor(audio.to_samples(window)), audio.LISTEN_RATE).item())
        if [score >= RESET_BELOW for score in scores[-RESET_WINDOWS - 1 :]] == [
            True,
            *[False] * RESET_WINDOWS,
        ]:
            model.reset_states()
    return scores


@pytest.fixture(scope="module")
def expected(calls):
    threads = torch.get_num_threads()
    try:
        from silero_vad import load_silero_vad

        model = load_silero_vad()
        scores = np.array([with_resets(model, call) for call in calls])
    finally:
        torch.set_num_threads(threads)
    assert scores.min() < 0.1 and scores.max() > 0.9
    return scores


@pytest.fixture(
    scope="module", params=["cpu", "torch on the cpu", pytest.param("cuda", marks=pytest.mark.cuda)]
)
def detector(request):
    if request.param == "torch on the cpu":
        return Silero(TorchNetwork(read_weights(), "cpu"), on_gpu=False)
    return vad.load(support.host(request.param))


def test_one_caller_equals_the_packages_model(detector, calls, expected):
    [scores] = support.score(detector, [calls[1]])
    np.testing.assert_allclose(scores, expected[1], atol=1e-4)


def test_a_churning_batch_equals_the_packages_model(detector, calls, expected):
    random = np.random.default_rng(1)
    states = [detector.initial_state] * CALLERS
    scores = [[] for _ in calls]
    while min(map(len, scores)) < WINDOWS:
        joined = random.permutation(CALLERS)[: random.integers(1, CALLERS + 1)]
        parts = [calls[i, len(scores[i]) :][: random.choice([0, 1, 3, 4, 9, 70])] for i in joined]
        own = [states[i] for i in joined]
        for i, more, state in zip(joined, support.score(detector, parts, own), own, strict=True):
            scores[i] += more
            states[i] = state
    np.testing.assert_allclose(scores, expected, atol=1e-4)


def test_a_batch_can_be_run_again(detector, calls):
    step = next(detector.score([calls[0, :8].tobytes()], [detector.initial_state]))
    first, second = (step.stage.launch([step.input])() for _ in range(2))
    np.testing.assert_equal(first, second)


def test_every_usual_batch_finds_a_graph_that_reads_nothing_back():
    captured, launched = set(), set()

    class Traced(Graphs):
        def capture(self, function, *arrays):
            captured.add(tuple((array.shape, array.dtype) for array in arrays))

        def launch(self, function, *arrays):
            launched.add(tuple((array.shape, array.dtype) for array in arrays))
            function(*(torch.from_numpy(array).to("meta") for array in arrays))

    silero = Silero(TorchNetwork(read_weights(), "meta", Traced), on_gpu=True)
    for lengths in ([1], [1] * (silero.max_windows // 2), [9, 10, 3] * 180, [64] + [9] * 400, [64] * 64):
        parts = [bytes(2 * VAD_WINDOW * length) for length in lengths]
        silero.stage.launch([next(silero.score(parts, [silero.initial_state] * len(parts))).input])
    assert len(launched) == 4 and launched <= captured


def test_the_cpu_path_leaves_torch_alone():
    script = (
        "import sys, pathlib; from antiphon.models import host; from antiphon.models.turn import vad;"
        "vad.load(host.Host('cpu', pathlib.Path()));"
        "assert not {'torch', 'silero_vad'} & sys.modules.keys()"
    )
    subprocess.run([sys.executable, "-c", script], check=True, cwd=support.ROOT)
