"""The frames of the hands-free socket: reading a visitor's, and the ways in which a call ends."""

import time
from collections.abc import AsyncIterator
from typing import Any, NamedTuple, TypeAlias

import msgspec
from msgspec import Struct
from starlette.websockets import WebSocket

from antiphon.api.protocols.channel import NORMAL, Channel
from antiphon.control.limits import Limits
from antiphon.conversation.llm.history import compact
from antiphon.conversation.turn_detection.ear import MICROPHONE_RATE
from antiphon.errors import InvalidInput

TRY_LATER, EVICTED = 1013, 4001
_CHARS_A_SECOND = MICROPHONE_RATE * 2 * 4 / 3  # of audio, as base64
_LEAST_SECONDS = 0.004  # that a frame counts as, so that a flood of tiny ones is a flood too
_TOP_SPEED = 2  # times real time, which leaves room for framing and for catching up


class Context(Struct, tag="context"):
    variables: dict[str, Any]


class TalkStart(Struct, tag="talk_start"):
    pass


class Audio(Struct, tag="audio", gc=False):
    audio: bytes


class Stop(Struct, tag="stop"):
    pass


class HostToolResult(Struct, tag="host_tool_result"):
    call_id: str
    result: Any = None


Frame: TypeAlias = TalkStart | Audio | HostToolResult
_decode = msgspec.json.Decoder(Frame | Context | Stop).decode


class Reader:
    """The frames that call for action, until the visitor stops or leaves. Ignores what it cannot read."""

    def __init__(self, socket: WebSocket, limits: Limits) -> None:
        self.variables: dict[str, str] = {}
        self._socket = socket
        self._limits = limits
        self._spent_until = 0.0  # when what has come would have come, at top speed

    def __aiter__(self) -> AsyncIterator[Frame]:
        return self

    async def __anext__(self) -> Frame:
        while (received := await self._socket.receive())["type"] == "websocket.receive":
            text = received.get("text") or ""
            self._pace(len(text or received.get("bytes") or b""))
            try:
                frame = _decode(text)
            except (msgspec.DecodeError, RecursionError):
                continue
            if isinstance(frame, Stop):
                break
            if not isinstance(frame, Context):
                return frame
            strings = {name: value for name, value in frame.variables.items() if isinstance(value, str)}
            if len(compact(self.variables | strings)) <= self._limits.context_chars:
                self.variables |= strings
        raise StopAsyncIteration

    def _pace(self, size: int) -> None:
        now = time.monotonic()
        seconds = max(size / _CHARS_A_SECOND, _LEAST_SECONDS)
        self._spent_until = max(self._spent_until, now) + seconds / _TOP_SPEED
        if (self._spent_until - now) * _TOP_SPEED > self._limits.burst_seconds:
            raise InvalidInput("Frames are arriving far faster than real time.")


class Ending(NamedTuple):
    frame: dict[str, Any] | None
    code: int = NORMAL
    reason: str = ""

    def end(self, channel: Channel) -> None:
        if self.frame:
            channel.send(self.frame)
        channel.close(self.code, self.reason)


def error(message: str, **fields: str) -> dict[str, Any]:
    return {"type": "error", "message": message, **fields}


def session_end(reason: str, code: int = NORMAL, **fields: Any) -> Ending:
    return Ending({"type": "session_end", "reason": reason, **fields}, code, reason)


BUSY = Ending(
    error("There are too many calls at the moment. Try again in a minute.", code="busy"), TRY_LATER, "busy"
)
OUT_OF_MINUTES = Ending(error("This agent has used its minutes for today.", code="TRIAL_MINUTE_CAP_REACHED"))
PAUSED = Ending(error("This agent is paused.", code="CALL_VETOED_SUB_ACCOUNT_PAUSED"))
INACTIVE = Ending(error("This agent is switched off.", code="CALL_VETOED_SUB_ACCOUNT_INACTIVE"))
