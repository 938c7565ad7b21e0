"""A caller's turns, one at a time, and the history between them."""

import asyncio
import time
from collections.abc import Callable, Mapping
from typing import Any

from antiphon.conversation import events
from antiphon.conversation.agent import Agent, Voicing
from antiphon.conversation.llm.history import History
from antiphon.conversation.llm.interface import Llm
from antiphon.conversation.turn import Turn
from antiphon.engine.ipc.client import EngineClient


class Conversation:
    """No method waits or raises: results and failures reach `emit`, which must not block or call back in.

    Call `interrupt` when the caller leaves. It frees all that a turn holds.
    """

    def __init__(
        self, agent: Agent, engine: EngineClient, llm: Llm, emit: Callable[[events.Event], None]
    ) -> None:
        self._agent = agent
        self._engine = engine
        self._llm = llm
        self._emit = emit
        self._history = History()
        self._turn: Turn | None = None

    @property
    def recording(self) -> bool:
        return self._turn is not None and self._turn.recording

    @property
    def replying(self) -> bool:
        """From a turn's submission until its end."""
        return self._turn is not None and not (self._turn.recording or self._turn.ended)

    @property
    def metrics(self) -> events.Metrics:
        """The current turn's, so far."""
        return self._turn.metrics if self._turn else events.Metrics()

    @property
    def plays_until(self) -> float:
        """When, on the monotonic clock, the audio sent so far will have played."""
        return self._turn.plays_until if self._turn else 0.0

    def listen(self, turn_id: str, voicing: Voicing | None = None) -> None:
        """Begin a spoken turn. A reply that is still being sent is interrupted."""
        self._begin(turn_id, voicing).listen()

    def hear(self, pcm: bytes) -> None:
        """PCM16 at LISTEN_RATE, in whole samples. Ignored unless `recording`."""
        if self._turn and self._turn.recording:
            self._turn.hear(pcm)

    def submit(self, context: Mapping[str, Any]) -> None:
        """End the recording and reply."""
        if self._turn and self._turn.recording:
            self._turn.submit(context)

    def reply_to(
        self, turn_id: str, text: str, context: Mapping[str, Any], tool_gate: asyncio.Event | None = None
    ) -> None:
        """Take a turn whose words are already known. No tool runs before `tool_gate` is set."""
        self._begin(turn_id, None).submit(context, text, tool_gate)

    def interrupt(self) -> None:
        """The caller has stopped listening: end the turn, and remember only what had been played."""
        if turn := self._turn:
            self._turn = None
            now = time.monotonic()
            if not turn.ended or now < turn.plays_until:
                turn.keep_heard(now)
            turn.cancel()
            self._remember(turn)

    def retract(self) -> None:
        """The caller had not finished: end the turn and forget it, to be taken again whole."""
        if turn := self._turn:
            self._turn = None
            turn.cancel()

    def _begin(self, turn_id: str, voicing: Voicing | None) -> Turn:
        if self._turn and self._turn.ended:
            self._remember(self._turn)
        else:
            self.interrupt()
        voicing = voicing or self._agent.voicing
        self._turn = Turn(turn_id, self._agent, voicing, self._engine, self._llm, self._history, self._emit)
        return self._turn

    def _remember(self, turn: Turn) -> None:
        if turn.exchange:
            self._history.add(turn.exchange)
