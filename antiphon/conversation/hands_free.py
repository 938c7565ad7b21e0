"""Automatic turns: gives the caller's audio to the turn taker, and carries out its moves."""

import asyncio
import contextlib
import logging
import uuid
from collections.abc import Callable, Coroutine, Iterable
from typing import Any

from antiphon.audio import LISTEN_RATE
from antiphon.conversation import events
from antiphon.conversation.conversation import Conversation
from antiphon.conversation.transport import SPEAK_FORMAT, Converter
from antiphon.conversation.turn import Emit
from antiphon.conversation.turn_detection.input_audio import KEPT_WINDOWS, InputAudio
from antiphon.conversation.turn_detection.turn_taking import WINDOW_SECONDS, Move, Pacing, TurnTaker
from antiphon.conversation.turn_detection.utterance import Utterance
from antiphon.errors import AntiphonError
from antiphon.tasks import BackgroundTasks

log = logging.getLogger(__name__)

# A client whose audio is this late is taken to be silent, or its turn would never end.
STALL_SECONDS = 1.0
RESUME_PROMPT = "(A noise cut you off, and the caller said nothing. Go on from where you stopped.)"


class HandsFree:
    """A reply begins while the caller may still go on, which would retract it.

    Its audio goes out at once, after a partial transcript. Its other events are held until it is settled.
    """

    def __init__(
        self, conversation: Conversation, emit: Emit, observe: Emit, fail: Callable[[BaseException], None]
    ) -> None:
        """`emit` and `observe` are the call's. `fail` is told if the engine cannot go on listening."""
        self._conversation, self._emit, self._observe = conversation, emit, observe
        self._engine, self._clock = conversation.env.engine, conversation.env.clock
        self._turn_model = next((model.id for model in self._engine.models if model.kind == "turn"), None)
        self._detecting = self._engine.detect()
        self._input = InputAudio()
        self._played = Converter(conversation.env.transport.output, SPEAK_FORMAT, low_delay=True)
        self._taker = TurnTaker(Pacing(), conversation.agent.max_utterance_seconds)
        self._utterance = Utterance(self._engine, self._input)
        self._sent_to_detector = self._committed = 0  # windows
        self._audio_until = self._replied_at = self._clock()
        self._words = ""  # of the latest utterance
        self._retracted_words = ""  # of the turn that this utterance continues
        self._answered = ""  # the words that the reply is to
        self._held: list[events.Event] | None = None  # None when no reply can be retracted
        self._tools_may_run = asyncio.Event()
        self._request = BackgroundTasks(fail)  # the one for a verdict or a transcript
        self._tasks = BackgroundTasks(fail)
        self._tasks.start(self._follow_activity())
        self._tasks.start(self._fill_stalls())

    @property
    def active_at(self) -> float:
        """When the caller last had the turn."""
        return self._clock() if self._taker.callers_turn else self._replied_at

    def hear(self, pcm: bytes) -> None:
        """PCM16 at LISTEN_RATE."""
        self._audio_until = self._clock() + min(len(pcm) / 2 / LISTEN_RATE, STALL_SECONDS)
        self._input.append(pcm)
        self._score()

    def forward(self, event: events.Event) -> None:
        """Take an event of the conversation."""
        if isinstance(event, events.ToolStarted):
            self.settle()  # what has been done cannot be forgotten
        if isinstance(event, events.Audio):
            self._input.echo.play(memoryview(self._played.convert(event.data)), self._input.end)
        # An earlier turn's tool may finish now, and its result must not be retracted with this reply.
        elif self._held is not None and not isinstance(event, events.ToolFinished):
            self._held.append(event)
            return
        self._emit(event)

    def settle(self) -> None:
        """Make the reply final, if it could still be retracted."""
        self._make(self._taker.settle())

    def interrupt(self) -> None:
        """Stop the agent for a reason other than the caller's voice."""
        self.settle()
        if self._conversation.agent_busy:
            self._make([Move.INTERRUPT])

    def close(self) -> None:
        for part in (self._tasks, self._request, self._detecting, self._utterance):
            part.cancel()

    async def _follow_activity(self) -> None:
        conversation = self._conversation
        async for activity in self._detecting:
            for window in self._input.describe(activity.scores, conversation.agent_busy):
                self._make(self._taker.hear(window, conversation.agent_busy))
            if self._taker.listening:
                self._utterance.feed(self._taker.now)
            self._score()

    def _score(self) -> None:
        end = self._input.end
        if self._sent_to_detector == self._taker.now and end >= self._taker.score_at:
            self._detecting.feed(self._input.audio(self._sent_to_detector, end))
            self._sent_to_detector = end

    async def _fill_stalls(self) -> None:
        while True:
            await asyncio.sleep(max(self._audio_until + STALL_SECONDS - self._clock(), 0))
            await asyncio.sleep(0.05)  # if it is this worker that stalled, the audio is about to be read
            if self._clock() >= self._audio_until + STALL_SECONDS:
                self.hear(bytes(2 * round(STALL_SECONDS * LISTEN_RATE)))
                self._audio_until -= STALL_SECONDS

    def _make(self, moves: Iterable[Move]) -> None:
        taker, conversation = self._taker, self._conversation
        for move in moves:
            match move:
                case Move.LISTEN:
                    taker.max_seconds = conversation.agent.max_utterance_seconds
                    self._utterance.begin(taker.utterance_start, conversation.agent)
                    self._retracted_words = "" if self._held is None else self._answered
                    self._committed = taker.utterance_start
                case Move.JUDGE:
                    self._replace_request(self._judge(taker.now))
                case Move.TRANSCRIBE:
                    self._utterance.finish(taker.now)
                    seconds, self._committed = (taker.now - self._committed) * WINDOW_SECONDS, taker.now
                    self._announce(events.SpeechCommitted(conversation.turn_id, seconds))
                    self._replace_request(self._transcribe())
                case Move.REOPEN:
                    self._request.cancel()
                    self._utterance.reopen(taker.now)
                case Move.DROP:
                    self._utterance.cancel()
                case Move.REPLY | Move.RESUME:
                    self._reply()
                case Move.RELEASE_TOOLS:
                    self._tools_may_run.set()
                case Move.SETTLE:
                    held, self._held, self._retracted_words = self._held or [], None, ""
                    for event in held:
                        self._emit(event)
                case Move.RETRACT:
                    was_audible = conversation.plays_until > 0
                    conversation.retract()
                    self._held = None
                    if was_audible:
                        self._stop_playback()
                case Move.INTERRUPT:
                    conversation.interrupt()
                    self._stop_playback()

    def _replace_request(self, request: Coroutine[Any, Any, None]) -> None:
        self._request.cancel()
        self._request.start(request)

    async def _judge(self, now: int) -> None:
        finished = None
        if self._turn_model:
            pcm = self._input.audio(max(self._taker.utterance_start, now - KEPT_WINDOWS), now)
            with contextlib.suppress(AntiphonError), self._engine.judge(self._turn_model, pcm) as verdicts:
                finished = verdict.finished if (verdict := await anext(verdicts, None)) else None
        self._make(self._taker.judged(now, finished))

    async def _transcribe(self) -> None:
        try:
            self._words = await self._utterance.words()
        except AntiphonError as error:
            log.warning("An utterance was not transcribed: %s", error)
            self._words = ""
            if self._taker.callers_turn:  # otherwise it was a short sound over a reply, which goes on
                self._announce(events.Failed(str(uuid.uuid4()), events.Metrics(), str(error)))
        self._make(self._taker.transcribed(self._words, self._conversation.agent_busy))

    def _reply(self) -> None:
        if self._conversation.agent_busy:  # with a typed turn that came while the caller spoke
            self._make([Move.INTERRUPT])
        self._answered = f"{self._retracted_words} {self._words}".strip()
        self._held, self._tools_may_run, self._replied_at = [], asyncio.Event(), self._clock()
        self._conversation.reply_to(self._answered or RESUME_PROMPT, None, self._tools_may_run)
        if self._answered:
            self._emit(events.Transcript(self._conversation.turn_id, self._answered, False))
        else:
            self._held.clear()  # the transcript of RESUME_PROMPT, which the caller never said

    def _stop_playback(self) -> None:
        self._input.echo.stop(self._input.end)
        self._announce(events.Interrupted(self._conversation.turn_id))

    def _announce(self, event: events.Event) -> None:
        self._emit(event)
        self._observe(event)
