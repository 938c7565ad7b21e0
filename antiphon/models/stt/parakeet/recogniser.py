"""Chooses what audio Parakeet hears for a partial and for a final."""

import math
import re
from pathlib import Path

import numpy as np

from antiphon import audio
from antiphon.audio import LISTEN_RATE
from antiphon.engine.interfaces import Pcm
from antiphon.engine.scheduling.stages import Work
from antiphon.engine.transcripts import SttOptions, Word, text_of
from antiphon.models.stt.parakeet.checkpoint import ROW_SAMPLES
from antiphon.models.stt.parakeet.network import MAX_ROWS, Network

# A partial encodes only the audio since the pause at which words were last settled. It must be a pause:
# given a clip that begins in the middle of a phrase, the model often leaves that phrase out.
_SETTLE_FROM, _SETTLE_BY = 3.0, 7.0  # seconds of open audio; by the second, any dip will do for a pause
_MAX_OPEN_SECONDS = 8.0  # in one partial; after dropped partials, the next ones catch up
_PARTIAL_TAIL_SECONDS = 0.16
_TICKS = 50  # a second: how finely a pause is looked for
_PAUSE_TICKS, _PAUSE_LEVEL = 10, 0.05  # of the loudest tick

_ONSET_LEVEL = 0.05  # of the peak
_EARLY_ONSET = LISTEN_RATE // 10  # samples. Where speech begins later, added silence does more harm than good
_NO_LEAD = np.zeros(0, np.int16)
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

# Digital silence between words upsets the features' normalisation. Noise of one step in 32,768 hides it.
_DITHER = np.random.default_rng(0).normal(size=MAX_ROWS * ROW_SAMPLES).round().astype(np.int16)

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
        self._settled_to = 0.0  # seconds

    def transcribe(self, samples: Pcm, final: bool) -> Work[list[Word]]:
        if not final:
            return (yield from self._partial(samples))
        if len(samples) > _SHORT_SECONDS * LISTEN_RATE:
            words = yield from self._hear(samples, _missing_lead(samples), dither=True)
            # Now and then it gives nothing at all for clear speech. Other padding brings the words back.
            words = words or (yield from self._hear(samples, _silence(_LEAD_SECONDS / 2), _TAIL_SECONDS))
            # If the caller goes on, this was a pause.
            self._settled, self._settled_to = list(words), len(samples) / LISTEN_RATE
            return words
        words = yield from self._hear(samples, _silence(_LEAD_SECONDS), _TAIL_SECONDS)
        if self._language == "en" and (len(words) <= 2 or _probability(words) < _DOUBTFUL):
            return (yield from self._hear_as_english(samples, words))
        return words

    def close(self) -> None:
        pass

    def _partial(self, samples: Pcm) -> Work[list[Word]]:
        start = self._settled_to
        clip = samples[int(start * LISTEN_RATE) :][: int(_MAX_OPEN_SECONDS * LISTEN_RATE)]
        words = yield from self._hear(clip, tail_seconds=_PARTIAL_TAIL_SECONDS, at=start)
        if _letters(words[:1]) == _letters(self._settled[-1:]):
            words = words[1:]  # a word that was heard on both sides of the cut
        transcript, seconds = self._settled + words, len(clip) / LISTEN_RATE
        if seconds >= _SETTLE_FROM:
            cut, is_pause = _quietest(clip)
            # Words are timed a little early.
            before = [word for word in words if word.start < start + cut - 0.1]
            # Under a word a second, the model has left some out, and the next pass may have them.
            if (is_pause and len(before) >= cut) or seconds >= _SETTLE_BY:
                self._settled, self._settled_to = self._settled + before, start + cut
        return transcript

    def _hear_as_english(self, samples: Pcm, plain: list[Word]) -> Work[list[Word]]:
        """The words that are heard after the carrier, or else the `plain` ones."""
        carrier = self._model.carrier
        level = np.abs(audio.to_samples(samples)).max() / np.abs(carrier).max()
        lead = np.concatenate([audio.to_pcm(carrier * level), _silence(_CARRIER_GAP_SECONDS)])
        heard = yield from self._hear(samples, lead, _TAIL_SECONDS)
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

    def _hear(
        self,
        samples: Pcm,
        lead: Pcm = _NO_LEAD,
        tail_seconds: float = 0.0,
        at: float = 0.0,
        dither: bool = False,
    ) -> Work[list[Word]]:
        """The words of `samples`, which begin `at` seconds into the segment, heard after the `lead`."""
        network, end = self._model.network, at + len(samples) / LISTEN_RATE
        latin_only = self._language not in ("", *_NON_LATIN_LANGUAGES)
        clip = np.concatenate([lead, samples, _silence(tail_seconds)])
        if dither:
            clip = clip.clip(-32_760, 32_760) + _DITHER[: len(clip)]
        tokens = yield from network.recognise(clip, latin_only)
        words = network.vocabulary.words(tokens, at - len(lead) / LISTEN_RATE)
        if lead.any():
            words = [word for word in words if word.start > at - 1.5 * _CARRIER_GAP_SECONDS]
        for word in words:
            word.start, word.end = min(max(word.start, at), end), min(max(word.end, at), end)
        return words


def _missing_lead(samples: Pcm) -> Pcm:
    """Given speech from its first sample, the model runs ahead of the audio and adds a word at the end."""
    loud = np.abs(samples[:_EARLY_ONSET].astype(np.int32)) > _ONSET_LEVEL * samples.max()
    return _silence(_LEAD_SECONDS)[loud.argmax() :] if loud.any() else _NO_LEAD


def _quietest(clip: Pcm) -> tuple[float, bool]:
    """The second of the quietest moment that is not near either end, and whether it is a pause."""
    level = audio.levels(audio.to_samples(clip), LISTEN_RATE // _TICKS)
    smooth = np.convolve(level, np.full(_PAUSE_TICKS, 1 / _PAUSE_TICKS), "same")
    tick = _TICKS + int(smooth[_TICKS : -4 * _PAUSE_TICKS].argmin())
    return tick / _TICKS, bool(smooth[tick] < _PAUSE_LEVEL * level.max())


def _probability(words: list[Word]) -> float:
    return math.prod(word.confidence or 0 for word in words)


def _letters(words: list[Word]) -> list[str]:
    return re.findall(r"\w+", text_of(words).lower())


def _silence(seconds: float) -> Pcm:
    return np.zeros(round(seconds * LISTEN_RATE), np.int16)
