"""Works out how much of a reply the caller has heard, taking audio to play as soon as it can."""

import re
from dataclasses import dataclass, field

from antiphon.audio import SPEAK_RATE


@dataclass
class _Span:
    start: int  # of the piece's text in the reply, in characters
    text: str
    chunks: list[tuple[float, float]] = field(default_factory=list)  # when each begins to play, its seconds


class Playback:
    def __init__(self) -> None:
        self.ends_at = 0.0  # when the audio sent so far will have played
        self._spans: list[_Span] = []

    def add_piece(self, start: int, text: str) -> None:
        self._spans.append(_Span(start, text))

    def add_audio(self, piece: int, pcm: bytes, now: float) -> None:
        begins, seconds = max(now, self.ends_at), len(pcm) / 2 / SPEAK_RATE
        if pcm != bytes(len(pcm)):  # the pause after a piece holds none of its words
            self._spans[piece].chunks.append((begins, seconds))
        self.ends_at = begins + seconds

    def characters_heard(self, now: float) -> int:
        """Within a piece, speech is taken to be even, and a word counts once half of it has played."""
        for span in reversed(self._spans):
            played = sum(min(max(now - begins, 0), seconds) for begins, seconds in span.chunks)
            if played:
                reached = len(span.text) * played / sum(seconds for _, seconds in span.chunks)
                words = re.finditer(r"\S+", span.text)
                return span.start + max((w.end() for w in words if sum(w.span()) / 2 <= reached), default=0)
        return 0
