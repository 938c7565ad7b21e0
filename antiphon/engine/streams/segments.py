"""Turns audio and its voice activity into the segments of speech that a recogniser is given."""

from collections import deque
from collections.abc import Sequence

import numpy as np

from antiphon.audio import LISTEN_RATE, levels, to_samples
from antiphon.engine.interfaces import VAD_WINDOW, WINDOW_BYTES, Pcm
from antiphon.engine.passes import Timeline
from antiphon.engine.transcripts import Word

ONSET = 0.5  # probability at which speech begins
SUSTAIN = 0.35  # and below which it ends
# Probability above ONSET, summed, that begins a segment. Rumble reaches 0.5, and a one-syllable word 2.
EVIDENCE = 0.8
# In windows of 32 ms:
PRE_ROLL = 16  # kept before speech: the "s" of "six" can go unnoticed for ten
PAUSE = 8  # of silence make a pause, and are all that is kept of a longer one
_NEARLY_FULL = 0.9
_TICK = LISTEN_RATE // 50  # samples: how finely a word is trimmed
_QUIET = 0.05  # of the level of a segment's loudest tick
_WORD_GAP_SECONDS = 0.25  # no word holds a longer silence


class Segment:
    """Speech with long silences squeezed out. Its audio only grows."""

    __slots__ = ("_buffer", "_bytes", "_delays", "_starts", "_stream_end", "complete", "length", "speech_end")

    def __init__(self) -> None:
        self.length = 0
        self.speech_end = 0  # just past its last voiced window
        self.complete = False
        self._buffer: Pcm = np.empty(8 * LISTEN_RATE, np.int16)  # most never have to grow
        self._bytes = self._buffer.data.cast("B")
        self._starts: tuple[float, ...] = ()  # Timeline describes this and the next
        self._delays: tuple[float, ...] = ()
        self._stream_end = -1  # samples

    @property
    def samples(self) -> Pcm:
        return self._buffer[: self.length]

    def trimmed_to_sound(self, words: Sequence[Word]) -> list[Word]:
        """A recogniser gives a word next to a pause some of the pause too."""
        level, trimmed = levels(to_samples(self.samples), _TICK), []
        loud = np.flatnonzero(level >= _QUIET * level.max()) * _TICK / LISTEN_RATE
        for word in words:
            start, end = word.start, word.end
            if len(own := loud[slice(*loud.searchsorted([start, end]))]):
                own = max(np.split(own, np.flatnonzero(np.diff(own) > _WORD_GAP_SECONDS) + 1), key=len)
                start, end = float(own[0]), min(float(own[-1]) + _TICK / LISTEN_RATE, end)
            trimmed.append(Word(word.text, start, end, word.confidence, word.language))
        return trimmed

    @property
    def timeline(self) -> Timeline:
        return Timeline(self._starts, self._delays, self.length / LISTEN_RATE)

    def append(self, pcm: bytes, position: int) -> None:
        """`position` counts the samples before these in the stream."""
        if position != self._stream_end:
            self._starts += (self.length / LISTEN_RATE,)
            self._delays += ((position - self.length) / LISTEN_RATE,)
        self._stream_end = position + len(pcm) // 2
        end = self.length + len(pcm) // 2
        if end > len(self._buffer):
            self._buffer = np.concatenate([self.samples, np.empty(end, np.int16)])
            self._bytes = self._buffer.data.cast("B")
        self._bytes[2 * self.length : 2 * end] = pcm
        self.length = end


class Segmenter:
    __slots__ = ("_evidence", "_max_samples", "_position", "_pre_roll", "_quiet", "current")

    def __init__(self, max_seconds: float) -> None:
        self.current: Segment | None = None
        self._max_samples = int(max_seconds * LISTEN_RATE) - (PRE_ROLL + 1) * VAD_WINDOW
        self._pre_roll: deque[bytes] = deque(maxlen=PRE_ROLL)
        self._quiet = PAUSE  # windows since the last voiced one
        self._evidence = 0.0
        self._position = 0  # samples taken so far

    @property
    def paused(self) -> bool:
        return self._quiet >= PAUSE

    def push(self, pcm: bytes, scores: Sequence[float]) -> list[Segment]:
        """Take the next windows and their scores, and return the segments that begin in them."""
        if self.current and self._continues_phrase(self.current, pcm, scores):
            return []
        begun = []
        for index, probability in enumerate(scores):
            window = pcm[index * WINDOW_BYTES : (index + 1) * WINDOW_BYTES]
            position, self._position = self._position, self._position + VAD_WINDOW
            voiced = probability >= (ONSET if self.paused else SUSTAIN)
            self._quiet = 0 if voiced else self._quiet + 1
            if not self.current:
                # A recogniser makes up words for a segment of noise, so one window is not enough.
                self._evidence = max(self._evidence + probability - ONSET, 0)
                if self._evidence >= EVIDENCE:
                    self.current, self._evidence = Segment(), 0
                    begun.append(self.current)
            segment = self.current
            if not segment or self._quiet > PAUSE:
                self._pre_roll.append(window)
                continue
            while self._pre_roll:
                earlier = position - len(self._pre_roll) * VAD_WINDOW
                segment.append(self._pre_roll.popleft(), earlier)
            segment.append(window, position)
            if voiced:
                segment.speech_end = segment.length
            if self._should_cut(segment):
                self.cut()
        return begun

    def cut(self) -> None:
        if self.current:
            self.current.complete = True
        self.current = None

    def _continues_phrase(self, segment: Segment, pcm: bytes, scores: Sequence[float]) -> bool:
        """Take the windows whole if no pause or cut falls in them, as is so for most audio."""
        fullness = (segment.length + len(pcm) // 2) / self._max_samples
        if self.paused or fullness >= _NEARLY_FULL:
            return False
        quiet, gap = self._quiet, _gap(fullness)
        for probability in scores:
            if probability >= SUSTAIN:
                quiet = 0
            elif (quiet := quiet + 1) >= gap:
                return False
        segment.append(pcm, self._position)
        self._position += len(pcm) // 2
        segment.speech_end, self._quiet = segment.length - quiet * VAD_WINDOW, quiet
        return True

    def _should_cut(self, segment: Segment) -> bool:
        fullness = segment.length / self._max_samples
        if fullness < _NEARLY_FULL:
            return fullness >= 0.5 and self._quiet >= _gap(fullness)
        # Fast talk can sound voiced throughout. A dip of 20 dB is the best sign left of a word's end.
        power = np.square(to_samples(segment.samples[-LISTEN_RATE:]))
        return fullness >= 1 or self._quiet > 0 or bool(power[-VAD_WINDOW:].mean() < 0.01 * power.mean())


def _gap(fullness: float) -> int:
    """The fuller a segment, the fewer quiet windows end it."""
    return PAUSE if fullness < 0.75 else 3
