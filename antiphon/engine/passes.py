"""What a recogniser heard in one segment, and how that becomes words timed in the caller's stream.

An engine sends a partial, and the last segment of a live final, in this form, and the worker times its words.
"""

import bisect

from msgspec import Struct

from antiphon.engine.transcripts import Word, spread, text_of


class Timeline(Struct, array_like=True, gc=False):
    """Where a segment's audio was in its stream, before long silences were squeezed out. In seconds."""

    starts: tuple[float, ...] = ()  # in the segment, of each stretch that is unbroken in the stream
    delays: tuple[float, ...] = ()  # how much later each stretch is in the stream
    end: float = 0.0  # of the segment

    def in_stream_time(self, words: list[Word]) -> list[Word]:
        """From times in the segment. No word is stretched over a silence that was squeezed out."""
        edges, timed = [*self.starts, self.end], []
        first = last = delay = 0.0
        for word in words:
            start, end = word.start, word.end
            if not first <= start <= end < last:  # most words lie inside the same stretch as the one before
                index = bisect.bisect(edges, (start + end) / 2, 1, len(self.starts)) - 1
                first, last, delay = edges[index], edges[index + 1], self.delays[index]
                start = min(max(start, first), last)
                end = min(max(end, start), last)
            timed.append(Word(word.text, start + delay, end + delay, word.confidence, word.language))
        return timed


class Pass(Struct, array_like=True, gc=False):
    heard: list[Word] | str  # timed in the segment, or only their text
    seconds: float  # of audio that the recogniser was given
    timeline: Timeline

    @property
    def text(self) -> str:
        return self.heard.strip() if isinstance(self.heard, str) else text_of(self.heard)

    def segment_words(self) -> list[Word]:
        """Timed from the start of the segment."""
        return spread(self.heard, 0, self.seconds) if isinstance(self.heard, str) else self.heard

    def words(self) -> list[Word]:
        """Timed from the start of the stream."""
        return self.timeline.in_stream_time(self.segment_words())
