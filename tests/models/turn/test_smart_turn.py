import numpy as np
import onnxruntime
import pytest
import torch

from antiphon import audio
from antiphon.models import catalog, checks
from antiphon.models.turn.smart_turn.gpu import TorchNetwork, read_weights
from antiphon.models.turn.smart_turn.model import SmartTurn
from tests import recordings, support

SPEC = catalog.MODELS["smart-turn/v3.2"]


@pytest.fixture(scope="module")
def clips():
    """A sentence, its first half, a single sample, and more than the model listens to."""
    sentence = audio.to_samples(recordings.read(checks.CLIP))
    return [sentence, sentence[: len(sentence) // 2], sentence[:1], np.tile(sentence, 5)]


def judge(model, clips):
    return [finished for _, finished in support.run_together([model.judge(clip) for clip in clips])]


def test_it_agrees_with_its_makers_way_of_running_it(host, clips):
    from transformers import WhisperFeatureExtractor

    last = [np.pad(clip, (128_000, 0))[-128_000:] for clip in clips]
    features = WhisperFeatureExtractor(chunk_length=8)(last, sampling_rate=16_000, do_normalize=True)
    session = onnxruntime.InferenceSession(host.files(SPEC)[SPEC.files[0]])
    (expected,) = session.run(None, {"input_features": np.array(features.input_features)})
    # Its activations are 8-bit, so a last-place difference in the features shows.
    assert judge(support.model(SPEC.id), clips) == pytest.approx(expected[:, 0], abs=0.05)


def test_a_whole_sentence_is_finished_and_half_of_it_is_not(clips):
    whole, half = judge(support.model(SPEC.id), clips[:2])
    assert half < 0.5 < whole


def test_the_gpus_network_reads_nothing_back(host):
    network = TorchNetwork(read_weights(host.files(SPEC)[SPEC.files[0]]), "meta")
    assert network._judge(torch.empty(2, 128_000, device="meta"))[0].shape == (2,)


@pytest.mark.parametrize("device", ["cpu", pytest.param("cuda", marks=pytest.mark.cuda)])
def test_the_gpus_network_agrees_with_the_graph(host, clips, device):
    if not (path := host.local_file(*SPEC.source(SPEC.files[0]))):
        pytest.skip("Smart Turn has not been downloaded")
    model = SmartTurn(SPEC.id, TorchNetwork(read_weights(path), device), device)
    clips = [clip for clip in clips if len(clip) > 1]
    # The graph rounds its activations to 8 bits, and this does not.
    assert judge(model, clips) == pytest.approx(judge(support.model(SPEC.id), clips), abs=0.1)
