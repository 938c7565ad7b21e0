"""Reading recorded speech, and scoring transcripts of it."""

import functools
import json

import numpy as np

from antiphon import audio
from antiphon.models import catalog
from tests import support

# faster-whisper (int8, greedy, no timestamps) on all the recordings in the speech folder.
REFERENCE_ERROR_RATES = {"whisper/tiny": 0.191, "whisper/base": 0.110}


def read(file, rate=audio.LISTEN_RATE):
    return np.concatenate([np.zeros(0, np.int16), *audio.decode(file, rate)])


def silence(seconds):
    return np.zeros(round(seconds * audio.LISTEN_RATE), np.int16)


@functools.cache
def _normaliser():
    from transformers.models.whisper.english_normalizer import EnglishTextNormalizer

    spec = catalog.MODELS["whisper/base"]
    spellings = support.host().file(spec.repo, "normalizer.json", spec.revision)
    return EnglishTextNormalizer(json.loads(spellings.read_bytes()))


def normalise(text):
    return _normaliser()(text).strip()


def error_rate(said, heard):
    import jiwer

    return jiwer.wer([normalise(text) for text in said], [normalise(text) for text in heard])
