"""One turn, from its first sample to its last event."""

import asyncio
import functools
import logging
import math
import time
from collections.abc import Callable, Coroutine, Mapping
from typing import Any

from antiphon.audio import LISTEN_RATE, SPEAK_RATE
from antiphon.conversation import events
from antiphon.conversation.agent import Agent, Voicing
from antiphon.conversation.llm import rounds
from antiphon.conversation.llm.history import Exchange, History
from antiphon.conversation.llm.interface import Llm
from antiphon.conversation.llm.prompt import Prompter
from antiphon.conversation.speaker import Speaker
from antiphon.conversation.tools.toolbox import Toolbox
from antiphon.engine.ipc.client import EngineClient, Listening
from antiphon.errors import AntiphonError, place_of

log = logging.getLogger(__name__)


class Turn:
    def __init__(
        self,
        turn_id: str,
        agent: Agent,
        voicing: Voicing,
        engine: EngineClient,
        llm: Llm,
        history: History,
        emit: Callable[[events.Event], None],
    ) -> None:
        self.id = turn_id
        self.ended = False
        self.exchange: Exchange | None = None
        self._agent = agent
        self._voicing = voicing
        self._engine = engine
        self._llm = llm
        self._history = history
        self._context: Mapping[str, Any] = {}
        self._on_event = emit
        self.metrics = events.Metrics()
        self._tasks: list[asyncio.Task[None]] = []
        self._listening: Listening | None = None
        self._bytes_heard = 0
        self._submitted_at: float | None = None
        self._tool_gate: asyncio.Event | None = None
        self._watchdog: asyncio.TimerHandle | None = None
        self._speaker: Speaker | None = None
        self._written = False  # all of the reply's text is with the speaker

    @property
    def recording(self) -> bool:
        return self._submitted_at is None and not self.ended

    @property
    def plays_until(self) -> float:
        return self._speaker.playback.ends_at if self._speaker else 0.0

    def listen(self) -> None:
        try:
            self._listening = self._engine.listen(
                self._agent.stt_model, self._agent.stt_options, partials=True
            )
        except AntiphonError as error:
            self._fail(str(error))
        else:
            self._start(self._transcribe(self._listening))

    def hear(self, pcm: bytes) -> None:
        limit = self._agent.max_utterance_seconds
        if self._bytes_heard + len(pcm) > limit * LISTEN_RATE * 2:
            self._fail(f"The recording is longer than {limit:g} s (session.maxUtteranceSeconds).")
        elif self._listening:
            self._bytes_heard += len(pcm)
            self._listening.feed(pcm)

    def submit(
        self, context: Mapping[str, Any], text: str | None = None, tool_gate: asyncio.Event | None = None
    ) -> None:
        """Ask for a reply to `text`, or without it to the recording."""
        self._submitted_at = time.monotonic()
        self._tool_gate = tool_gate
        self._context = context
        self._watch(self._submitted_at + self._agent.response_seconds)
        if text is not None:
            self._start(self._reply(self._accept(text)))
        elif self._listening:
            self._listening.finish()

    def cancel(self) -> None:
        self._end(events.Cancelled)

    def keep_heard(self, now: float) -> None:
        """Cut the reply in the history down to what had been played by `now`."""
        if self.exchange and self._speaker:
            self.exchange.keep_text(self._speaker.playback.characters_heard(now))

    async def _transcribe(self, listening: Listening) -> None:
        text = ""
        async for transcript in listening:
            if transcript.final:
                text = transcript.text.strip()
                break
            self._emit(events.Transcript(self.id, transcript.text, False))
        self.metrics.stt_final_ms = self._elapsed_ms()
        if text:
            await self._reply(self._accept(text))
        else:
            self._end(events.NoSpeech)

    def _accept(self, utterance: str) -> Exchange:
        self.exchange = Exchange(utterance)
        self._emit(events.Transcript(self.id, utterance, True))
        return self.exchange

    async def _reply(self, exchange: Exchange) -> None:
        self._speaker = speaker = Speaker(self._engine, self._voicing)
        self._start(self._play(speaker))
        toolbox = Toolbox(self._agent.tools, self.id, self._emit, self._tool_gate)
        outlet = rounds.Outlet(functools.partial(self._say, speaker), speaker.flush)
        prompter = Prompter(self._agent, self._llm, self._history, self._context, self.metrics)
        await rounds.answer(self._agent, prompter, exchange, toolbox, outlet)
        self._written = True
        speaker.finish()

    async def _say(self, speaker: Speaker, text: str) -> None:
        if self.metrics.first_text_ms is None:
            self.metrics.first_text_ms = self._elapsed_ms()
        self._emit(events.Text(self.id, text))
        await speaker.say(text)

    async def _play(self, speaker: Speaker) -> None:
        await speaker.play(self._agent.frame_bytes // 2, self._send_frame)
        self._end(events.Done)

    def _send_frame(self, pcm: memoryview) -> None:
        if self.metrics.first_audio_ms is None:
            self.metrics.first_audio_ms = self._elapsed_ms()
        self.metrics.output_seconds += len(pcm) / 2 / SPEAK_RATE
        self._emit(events.Audio(self.id, pcm))

    def _watch(self, deadline: float) -> None:
        # Synthesis waits for playback, so once only that is left, each second of audio buys another second.
        left = deadline + (self.metrics.output_seconds if self._written else 0) - time.monotonic()
        if left > 0:
            self._watchdog = asyncio.get_running_loop().call_later(left, self._watch, deadline)
        else:
            seconds = self._agent.response_seconds
            self._fail(f"The reply took longer than {seconds:g} s (session.responseTimeoutMs).")

    def _start(self, work: Coroutine[Any, Any, None]) -> None:
        task = asyncio.create_task(work)
        task.add_done_callback(self._report_failure)
        self._tasks.append(task)

    def _report_failure(self, task: asyncio.Task[None]) -> None:
        error = None if task.cancelled() else task.exception()
        while isinstance(error, ExceptionGroup):
            error = error.exceptions[0]
        if isinstance(error, AntiphonError):
            log.warning("A turn failed: %s", error)
            self._fail(str(error))
        elif error:
            log.error("A turn failed with %s at:\n%s", type(error).__name__, place_of(error))
            self._fail("The turn failed inside the server.")

    def _fail(self, message: str) -> None:
        if not self.ended:
            self.keep_heard(math.inf)
            self._end(functools.partial(events.Failed, message=message))

    def _end(self, ending: Callable[[str, events.Metrics], events.Ended]) -> None:
        if self.ended:
            return
        self.ended = True
        for part in (*self._tasks, self._listening, self._speaker, self._watchdog):
            if part:
                part.cancel()
        self.metrics.total_ms = self._elapsed_ms()
        self.metrics.input_seconds = self._bytes_heard / 2 / LISTEN_RATE
        self._on_event(ending(self.id, self.metrics))

    def _emit(self, event: events.Event) -> None:
        if not self.ended:
            self.metrics.tool_calls += isinstance(event, events.ToolStarted)
            self._on_event(event)

    def _elapsed_ms(self) -> float | None:
        return None if self._submitted_at is None else (time.monotonic() - self._submitted_at) * 1000
