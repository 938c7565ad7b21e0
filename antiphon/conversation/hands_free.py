"""A conversation with nothing to press: carries out what the turn taker makes of the caller's audio."""

import asyncio
import contextlib
import time
import uuid
from collections.abc import Callable, Coroutine, Iterable, Mapping
from typing import Any

from antiphon.conversation import events
from antiphon.conversation.conversation import Conversation
from antiphon.conversation.turn_detection.ear import KEPT, MICROPHONE_RATE, Ear
from antiphon.conversation.turn_detection.turn_taking import WINDOW_SECONDS, Move, Pacing, TurnTaker
from antiphon.conversation.turn_detection.utterance import Utterance
from antiphon.engine.ipc.client import EngineClient
from antiphon.engine.transcripts import SttOptions
from antiphon.errors import AntiphonError

# A client whose audio is this late is taken to be silent, or its turn would never end.
STALL_SECONDS = 1.0
CARRY_ON = "(A noise cut you off, and the caller said nothing. Go on from where you stopped.)"

Emit = Callable[[events.Event], None]


class Interrupted(events.Event):
    """The caller must stop playing what was sent."""


class Heard(events.Event):
    seconds: float  # of audio that went to the recogniser


class HandsFree:
    """A reply's audio goes out at once, after a partial transcript. Other events wait until it settles."""

    def __init__(
        self,
        engine: EngineClient,
        converse: Callable[[Emit], Conversation],
        emit: Emit,
        stt_model: str,
        stt_options: SttOptions,
        max_utterance_seconds: float,
    ) -> None:
        self.context: Mapping[str, Any] = {}
        self._engine, self._emit = engine, emit
        self._turn_model = next((model.id for model in engine.models if model.kind == "turn"), None)
        self._conversation = converse(self._forward)
        self._ear = Ear()
        self._taker = TurnTaker(Pacing(), max_utterance_seconds)
        self._detecting = engine.detect()
        self._asked = self._metered = 0  # windows sent to be scored, and reported as Heard
        self._audio_until = self._replied_at = time.monotonic()
        self._tasks = asyncio.TaskGroup()
        self._awaiting: asyncio.Task[None] | None = None  # a verdict, or words
        self._utterance = Utterance(engine, stt_model, stt_options, self._ear)
        self._turn = ""
        self._earlier = self._words = ""  # of the turn: before its last utterance, and in that
        self._answered = ""  # the words that the reply is to
        self._held: list[events.Event] | None = None
        self._tools_may_run = asyncio.Event()

    @property
    def busy_until(self) -> float:
        """When, on the monotonic clock, either side last spoke or will have finished."""
        busy = self._conversation.replying or self._taker.callers_turn
        return max(time.monotonic() if busy else self._replied_at, self._conversation.plays_until)

    def hear(self, pcm: bytes) -> None:
        """PCM16 at MICROPHONE_RATE, cut anywhere."""
        self._audio_until = time.monotonic() + min(len(pcm) / 2 / MICROPHONE_RATE, STALL_SECONDS)
        self._ear.hear(pcm)
        self._score()

    async def run(self) -> None:
        """Until it is cancelled. Raises an AntiphonError if the engine cannot go on listening."""
        try:
            async with self._tasks:
                self._tasks.create_task(self._fill_stalls())
                async for activity in self._detecting:
                    for window in self._ear.describe(activity.scores, self._agent_busy):
                        self._make(self._taker.hear(window, self._agent_busy))
                    if self._taker.listening:
                        self._utterance.feed(self._taker.now)
                    self._score()
        except ExceptionGroup as errors:
            raise errors.exceptions[0] from None

    def close(self) -> None:
        self._detecting.cancel()
        self._utterance.cancel()
        self._conversation.interrupt()

    @property
    def _agent_busy(self) -> bool:
        return self._conversation.replying or time.monotonic() < self._conversation.plays_until

    def _score(self) -> None:
        heard = self._ear.heard
        if self._asked == self._taker.now and heard >= self._taker.due:
            self._detecting.feed(self._ear.audio(self._asked, heard))
            self._asked = heard

    async def _fill_stalls(self) -> None:
        while True:
            await asyncio.sleep(max(self._audio_until + STALL_SECONDS - time.monotonic(), 0))
            await asyncio.sleep(0.05)  # if it is this worker that stalled, the audio is about to be read
            if time.monotonic() >= self._audio_until + STALL_SECONDS:
                self.hear(bytes(2 * round(STALL_SECONDS * MICROPHONE_RATE)))
                self._audio_until -= STALL_SECONDS

    def _make(self, moves: Iterable[Move]) -> None:
        taker = self._taker
        for move in moves:
            match move:
                case Move.LISTEN:
                    self._utterance.begin(taker.start)
                    self._earlier = "" if self._held is None else self._answered
                    self._metered = taker.start
                case Move.JUDGE:
                    self._await(self._judge(taker.now))
                case Move.COMMIT:
                    self._utterance.finish(taker.now)
                    self._emit(Heard(self._turn, (taker.now - self._metered) * WINDOW_SECONDS))
                    self._metered = taker.now
                    self._await(self._transcribe())
                case Move.REOPEN:
                    self._await(None)
                    self._utterance.reopen(taker.now)
                case Move.DROP:
                    self._utterance.cancel()
                case Move.REPLY | Move.RESUME:
                    self._reply()
                case Move.RELEASE:
                    self._tools_may_run.set()
                case Move.SETTLE:
                    self._settle()
                case Move.RETRACT:
                    self._retract()
                case Move.INTERRUPT:
                    self._conversation.interrupt()
                    self._hush()

    def _await(self, answer: Coroutine[Any, Any, None] | None) -> None:
        if self._awaiting:
            self._awaiting.cancel()
        self._awaiting = self._tasks.create_task(answer) if answer else None

    async def _judge(self, now: int) -> None:
        finished = None
        if self._turn_model:
            pcm = self._ear.audio(max(self._taker.start, now - KEPT), now)
            with contextlib.suppress(AntiphonError), self._engine.judge(self._turn_model, pcm) as verdicts:
                finished = verdict.finished if (verdict := await anext(verdicts, None)) else None
        self._make(self._taker.judged(now, finished))

    async def _transcribe(self) -> None:
        self._words = await self._utterance.words()
        self._make(self._taker.transcribed(self._words, self._agent_busy))

    def _reply(self) -> None:
        self._answered = f"{self._earlier} {self._words}".strip()
        self._held, self._tools_may_run, self._replied_at = [], asyncio.Event(), time.monotonic()
        self._turn = str(uuid.uuid4())
        self._conversation.reply_to(self._turn, self._answered or CARRY_ON, self.context, self._tools_may_run)
        if self._answered:
            self._emit(events.Transcript(self._turn, self._answered, False))
        else:
            self._held.clear()  # its transcript, which the caller never said

    def _settle(self) -> None:
        held, self._held, self._earlier = self._held or [], None, ""
        for event in held:
            self._emit(event)

    def _retract(self) -> None:
        was_audible = self._conversation.plays_until > 0
        self._conversation.retract()
        self._held = None
        if was_audible:
            self._hush()

    def _hush(self) -> None:
        self._ear.echo.stop(self._ear.heard)
        self._emit(Interrupted(self._turn))

    def _forward(self, event: events.Event) -> None:
        if isinstance(event, events.ToolStarted):
            self._make(self._taker.settle())  # what has been done cannot be forgotten
        if isinstance(event, events.Audio):
            self._ear.echo.play(event.pcm, self._ear.heard)
        elif self._held is not None:
            self._held.append(event)
            return
        self._emit(event)
