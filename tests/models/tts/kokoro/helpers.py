import functools

import numpy as np
import torch
from transformers.audio_utils import mel_filter_bank

from antiphon import audio
from antiphon.kernels.conv import bfloat16_is_fast
from antiphon.models import catalog
from antiphon.models.common.weights import Weights, from_onnx
from antiphon.models.tts import kokoro
from antiphon.models.tts.kokoro.layers import Sizes
from antiphon.models.tts.kokoro.synthesiser import CPU_BUCKETS, Kokoro
from tests import support

SPEC = catalog.VOICE_MODELS["kokoro/82m-v1.0"]
SHORT = "ʃˈʊɹ."
MEDIUM = "jʊɹ ˈɔɹdəɹ ʃˈɪpt jˈɛstəɹdˌA, ɹˈIt?"
LONG = "ðə kwˈɪk bɹˈWn fˈɑks ʤˈʌmps ˈOvəɹ ðə lˈAzi dˈɔɡ."
TINY = Sizes(hidden=128, decoder=64, bert=64, bert_inner=64, bert_layers=1)


def real(dtype, int8=False, bfloat16=False):
    """Not yet run, and in the precision asked for whatever the CPU, unlike `support.model`."""
    files = support.host().files(SPEC)
    layers, buckets = (kokoro.INT8_LAYERS, kokoro.INT8_BUCKETS) if int8 else ({}, CPU_BUCKETS)
    source = from_onnx(files["onnx/model.onnx"], support.host())
    weights = Weights(source, "cpu", dtype, layers, kokoro.BFLOAT16_LAYERS if bfloat16 else None)
    return Kokoro(weights, Sizes(), kokoro.read_vocabulary(files), kokoro.read_voices(SPEC, files), buckets)


@functools.cache
def in_precision(int8, bfloat16=False):
    """The server's model if that is the one which this CPU gets, so that it is loaded only once."""
    served = kokoro.uses_8_bits(), kokoro.uses_8_bits() and bfloat16_is_fast()
    return support.model(SPEC.id) if (int8, bfloat16) == served else real(torch.float32, int8, bfloat16)


def seeded(sizes=TINY, buckets=CPU_BUCKETS, device="cpu", dtype=torch.float32):
    return Kokoro(Weights(kokoro.SEEDED_WEIGHTS, device, dtype), sizes, *kokoro.seeded_inputs(SPEC), buckets)


def speak(model, *requests):
    """The audio for each (phonemes, voice, speed), made in one batch."""
    return [np.concatenate(clips) for clips, _ in support.run_together([model.speak(*r) for r in requests])]


def plan(model, *requests):
    return model.plan.launch([model.piece(*request) for request in requests])()


@functools.cache
def _mel_filters():
    return torch.tensor(mel_filter_bank(513, 80, 0, 12_000, audio.SPEAK_RATE, "slaney", "slaney")).float().T


def log_mel(pcm):
    """In dB, flattened. The floor is about the rounding noise of 16-bit samples."""
    samples, window = torch.from_numpy(audio.to_samples(pcm)), torch.hann_window(1024)
    power = torch.stft(samples, 1024, 256, window=window, return_complex=True).abs().square()
    return 10 * (_mel_filters() @ power).clamp(min=1e-8).log10().flatten().numpy()


def decibels_apart(first, second):
    assert len(first) == len(second)
    return np.abs(log_mel(first) - log_mel(second)).mean()
