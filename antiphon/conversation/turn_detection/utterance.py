"""Getting the words of the caller's latest stretch of speech, which can end and then go on."""

from collections import deque

from antiphon.conversation.turn_detection.ear import KEPT, Ear
from antiphon.engine.ipc.client import EngineClient, Listening
from antiphon.engine.transcripts import SttOptions


class Utterance:
    """A long one is transcribed in parts, so that going on never repeats much work."""

    def __init__(self, engine: EngineClient, model: str, options: SttOptions, ear: Ear) -> None:
        self._engine, self._model, self._options, self._ear = engine, model, options, ear
        self._texts: list[str] = []  # of the parts before
        self._parts: deque[Listening] = deque()
        self._part_start = self._fed = 0  # windows

    def begin(self, start: int) -> None:
        self._texts.clear()
        self._begin_part(start)

    def feed(self, now: int) -> None:
        if self._fed < now:
            self._parts[-1].feed(self._ear.audio(self._fed, now))
            self._fed = now

    def finish(self, now: int) -> None:
        self.feed(now)
        self._parts[-1].finish()

    def reopen(self, now: int) -> None:
        if now - self._part_start > KEPT:
            self._begin_part(self._fed)
            return
        # A recogniser does better on a whole phrase than on its halves.
        if self._parts:
            self._parts.pop().cancel()
        else:
            self._texts.pop()
        self._begin_part(self._part_start)

    async def words(self) -> str:
        """After `finish`. Can be cancelled, and asked again."""
        while self._parts:
            self._texts.append((await anext(self._parts[0])).text)
            self._parts.popleft()
        return " ".join(filter(None, self._texts))

    def cancel(self) -> None:
        while self._parts:
            self._parts.pop().cancel()

    def _begin_part(self, start: int) -> None:
        self._parts.append(self._engine.listen(self._model, self._options, partials=False))
        self._part_start = self._fed = start
