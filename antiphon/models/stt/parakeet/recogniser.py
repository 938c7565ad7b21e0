"""Chooses what audio Parakeet hears for a partial and for a final."""

import itertools
import math
import re
from pathlib import Path

import numpy as np

from antiphon import audio
from antiphon.audio import LISTEN_RATE
from antiphon.engine.interfaces import Pcm
from antiphon.engine.scheduling.stages import Work
from antiphon.engine.transcripts import SttOptions, Word, text_of
from antiphon.models.stt.parakeet.network import Network

# In seconds. A partial encodes only the words that are not settled yet, and a little before them.
_LEFT_CONTEXT = 1.0
_RIGHT_CONTEXT = 1.2  # that a word needs after it to be settled
_SETTLE_FROM = 2.8  # of unsettled audio
_MAX_UNSETTLED = 6.0  # in one partial; after dropped partials, the next ones catch up

# The model was trained on sentences. It hears a lone word better with silence around it.
_SHORT_SECONDS = 2.0
_LEAD_SECONDS, _TAIL_SECONDS = 0.4, 0.25
# It also has no way to be told the language, and takes "nine" for "nein". Hearing English first sets it.
_CARRIER = Path(__file__).with_name("carrier.wav")  # "The answer is", synthesised with Piper
_CARRIER_GAP_SECONDS = 0.15
# After the carrier the model can also drop a word or make one up, so its words must be the likelier ones.
# They need less against a very short word, such as "nein", which the model can be sure of in any language.
_SHORT_LETTERS, _SHORT_WORD_ODDS = 4, 0.4
_DOUBTFUL = 0.3  # the probability below which even the number of words is open

_NON_LATIN_LANGUAGES = ("bg", "el", "ru", "uk")


class Parakeet:
    incremental = False  # attention and the features' normalisation span the whole clip
    max_seconds = 20.0

    def __init__(self, network: Network) -> None:
        self.network, self.device = network, network.device
        self.carrier = audio.to_samples(np.concatenate(list(audio.decode(_CARRIER))))

    def open(self, options: SttOptions) -> "Recognition":
        return Recognition(self, options.language)


class Recognition:
    """A final hears the whole segment, so it never depends on which partials there was time for."""

    def __init__(self, model: Parakeet, language: str) -> None:
        self._model, self._language = model, language
        self._settled: list[Word] = []
        self._settled_to = 0.0  # seconds; words that begin later are still open

    def transcribe(self, samples: Pcm, final: bool) -> Work[list[Word]]:
        if not final:
            return (yield from self._partial(samples))
        if len(samples) > _SHORT_SECONDS * LISTEN_RATE:
            words = yield from self._hear(samples)
            # If the caller goes on, partials start from these words.
            self._settled = []
            self._settle(words, len(samples) / LISTEN_RATE)
            return words
        words = yield from self._hear(samples, _silence(_LEAD_SECONDS))
        if self._language == "en" and (len(words) <= 2 or _probability(words) < _DOUBTFUL):
            return (yield from self._hear_as_english(samples, words))
        return words

    def close(self) -> None:
        pass

    def _partial(self, samples: Pcm) -> Work[list[Word]]:
        start = max(self._settled_to - _LEFT_CONTEXT, 0)
        end = min(self._settled_to + _MAX_UNSETTLED, len(samples) / LISTEN_RATE)
        heard = yield from self._hear(samples[int(start * LISTEN_RATE) : int(end * LISTEN_RATE)], at=start)
        words = [word for word in heard if word.start >= self._settled_to]
        transcript = self._settled + words
        if end - self._settled_to >= _SETTLE_FROM:
            self._settle(words, end)
        return transcript

    def _settle(self, words: list[Word], end: float) -> None:
        self._settled_to = _boundary(words, end - _RIGHT_CONTEXT)
        self._settled += [word for word in words if word.start < self._settled_to]

    def _hear_as_english(self, samples: Pcm, plain: list[Word]) -> Work[list[Word]]:
        """The words that are heard after the carrier, or else the `plain` ones."""
        carrier = self._model.carrier
        level = np.abs(audio.to_samples(samples)).max() / np.abs(carrier).max()
        lead = np.concatenate([audio.to_pcm(carrier * level), _silence(_CARRIER_GAP_SECONDS)])
        heard = yield from self._hear(samples, lead)
        if not heard or _letters(heard) == _letters(plain):
            return plain
        if len(heard) == len(plain):
            is_short = len("".join(_letters(plain))) <= _SHORT_LETTERS
            needed = _probability(plain) * (_SHORT_WORD_ODDS if is_short else 1)
        else:
            needed = _DOUBTFUL if not plain or _probability(plain) < _DOUBTFUL else math.inf
        if _probability(heard) < needed:
            return plain
        heard[0].text = f" {heard[0].text[1].upper()}{heard[0].text[2:]}"
        return heard

    def _hear(self, samples: Pcm, lead: Pcm | None = None, at: float = 0.0) -> Work[list[Word]]:
        """The words of `samples`, which begin `at` seconds into the segment, heard after any `lead`."""
        network, end = self._model.network, at + len(samples) / LISTEN_RATE
        latin_only = self._language not in ("", *_NON_LATIN_LANGUAGES)
        clip = samples if lead is None else np.concatenate([lead, samples, _silence(_TAIL_SECONDS)])
        tokens = yield from network.recognise(clip, latin_only)
        words = network.vocabulary.words(tokens, at if lead is None else at - len(lead) / LISTEN_RATE)
        if lead is not None and lead.any():
            words = [word for word in words if word.start > at - 1.5 * _CARRIER_GAP_SECONDS]
        for word in words:
            word.start, word.end = min(max(word.start, at), end), min(max(word.end, at), end)
        return words


def _boundary(words: list[Word], latest: float) -> float:
    """A time up to `latest` that is far from any word's start, since those shift from pass to pass."""
    starts = [latest - 1, *(word.start for word in words if latest - 1 < word.start < latest), latest]
    before, after = max(itertools.pairwise(starts), key=lambda pair: pair[1] - pair[0])
    return (before + after) / 2


def _probability(words: list[Word]) -> float:
    return math.prod(word.confidence or 0 for word in words)


def _letters(words: list[Word]) -> list[str]:
    return re.findall(r"\w+", text_of(words).lower())


def _silence(seconds: float) -> Pcm:
    return np.zeros(round(seconds * LISTEN_RATE), np.int16)
