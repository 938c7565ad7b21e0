"""Cuts arriving text into pieces for a voice model."""

import itertools
import re
from collections.abc import Iterable
from dataclasses import dataclass

from antiphon.models.catalog import Voice, VoiceModelSpec
from antiphon.models.text.cuts import best_cut, estimate, split_phonemes
from antiphon.models.text.english.normalise import PUNCTUATION, normalise
from antiphon.models.text.notations import notate
from antiphon.models.text.stops import Stop
from antiphon.models.text.words import Word, WordReader

_PAUSES = {Stop.NONE: 0.05, Stop.CLAUSE: 0.15, Stop.SENTENCE: 0.3, Stop.PARAGRAPH: 0.5}  # seconds at speed 1

# Sizes of live pieces, in phonemes. At five times real time, each is ready before those ahead have played.
_PHONEMES_PER_SECOND = 16
_FIRST_LIMIT = 72
_SECOND_LIMIT = 40  # at least
_SECOND_READY = 0.7  # seconds to make that piece, which the pause after a lone "Hi," must cover
_GROWTH = 3  # the limit grows by this much for each phoneme sent
_OVERHANG = 24  # a sentence is cut early only when this far past the limit, so its tail is no scrap

_SAYS_SOMETHING = re.compile(r"[^\s.,;:!?…—–()\[\]{}\"'|-]")


@dataclass(frozen=True)
class Piece:
    text: str  # the source that it covers
    phonemes: str
    pause: float  # seconds of silence before the next piece


class Script:
    """One reply or document. The pieces are the same however its text is divided between calls.

    Their texts, joined, are the source, less any ending that has nothing to say, such as a last emoji.
    """

    def __init__(self, voice: Voice, live: bool = True) -> None:
        self._voice = voice
        self._live = live
        self._reader = WordReader()
        self._words: list[Word] = []  # of the unfinished sentence; each has text
        self._size = 0  # their estimated phonemes
        self._markup: list[str] = []  # source after them
        self._skipped: list[str] = []  # source before them, which had nothing to say
        self._sent = 0  # phonemes

    def feed(self, delta: str) -> list[Piece]:
        """The pieces that `delta` completes."""
        return [piece for word in self._reader.read(delta, final=False) for piece in self._add(word)]

    def finish(self) -> list[Piece]:
        """The rest. More text may follow, and starts a new sentence."""
        return [piece for word in self._reader.read("", final=True) for piece in self._add(word)]

    @property
    def _limit(self) -> int:
        most = self._voice.spec.max_phonemes
        if not self._live:
            return most
        grown = max(_SECOND_LIMIT, _PHONEMES_PER_SECOND + _GROWTH * self._sent)
        return min(most, grown if self._sent else _FIRST_LIMIT)

    def _add(self, word: Word) -> list[Piece]:
        self._markup.append(word.source)
        if self._words or _SAYS_SOMETHING.search(word.text):
            if word.text:
                self._words.append(Word(_take(self._markup), word.text, word.stop))
                self._size += estimate(word.text)
            elif word.stop:
                self._words[-1].source += _take(self._markup)
                self._words[-1].stop = word.stop
        ends = word.stop >= (Stop.CLAUSE if self._live and not self._sent else Stop.SENTENCE)
        pieces = []
        while self._words and (ends or self._size > self._limit + _OVERHANG):
            pieces += self._cut(ends)
        return pieces

    def _cut(self, ends: bool) -> list[Piece]:
        """Take as many words as fit, which may be all of them if a piece `ends` with the last."""
        limit = self._limit
        count = len(self._words) if ends and self._size <= limit + _OVERHANG else best_cut(self._words, limit)
        while len(phonemes := self._phonemes(self._words[:count])) > limit and count > 1:
            size = sum(estimate(word.text) for word in self._words[:count])
            count = best_cut(self._words[:count], size * limit // len(phonemes))
        words, self._words = self._words[:count], self._words[count:]
        self._size -= sum(estimate(word.text) for word in words)
        self._skipped += [word.source for word in words]
        if not phonemes:
            return []

        # One word can outgrow a piece, as a long URL does. Its source is then shared out evenly.
        parts, source = split_phonemes(phonemes, limit, self._voice.spec.max_phonemes), _take(self._skipped)
        edges = [len(source) * index // len(parts) for index in range(len(parts) + 1)]
        stops = [*[Stop.NONE] * (len(parts) - 1), words[-1].stop]
        return [
            self._send(source[start:end], part, stop)
            for (start, end), part, stop in zip(itertools.pairwise(edges), parts, stops, strict=True)
        ]

    def _send(self, source: str, phonemes: str, stop: Stop) -> Piece:
        pause = _PAUSES[stop]
        if self._live and not self._sent:
            pause = max(pause, _SECOND_READY - len(phonemes) / _PHONEMES_PER_SECOND)
        self._sent += len(phonemes)
        return Piece(source, phonemes, pause / self._voice.speed)

    def _phonemes(self, words: list[Word]) -> str:
        spoken = normalise(" ".join(word.text for word in words))
        # Voices need a final mark: without one they clip the last word, and a comma keeps the pitch up.
        if words[-1].stop >= Stop.SENTENCE:
            spoken = spoken.rstrip(",")
        if spoken and spoken[-1] not in PUNCTUATION:
            spoken += "." if words[-1].stop >= Stop.SENTENCE else ","
        return notate(spoken, self._voice)


def _take(parts: list[str]) -> str:
    text = "".join(parts)
    parts.clear()
    return text


def warm_up(specs: Iterable[VoiceModelSpec]) -> None:
    """Load espeak-ng and compile the patterns that are compiled on first use."""
    for spec in specs:
        script = Script(Voice(spec, spec.voices[0], spec.default_speed), live=False)
        script.feed("Dr. Ng of Reno, NV paid a café $1.50 for 2 kg in room 204 on 3/4 at 1:05:09, Jan 2025. ")
        script.feed('Henry I, part II: 4821 B12 bolts, 3.12 or 1/5 of 5" in the 90s.')
        script.finish()
