"""The frames that a client of the hands-free socket sends."""

import time
from collections.abc import AsyncIterator
from typing import Any, TypeAlias

import msgspec
from msgspec import Struct
from starlette.websockets import WebSocket

from antiphon.control.limits import Limits
from antiphon.control.shapes import replace_lone_surrogates
from antiphon.conversation.llm.history import compact
from antiphon.conversation.transport import AudioFormat
from antiphon.errors import InvalidInput

MICROPHONE = AudioFormat(24_000)
_CHARS_A_SECOND = MICROPHONE.rate * 2 * 4 / 3  # of audio, as base64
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
        self._allowed_at = 0.0  # when the frames so far would have arrived, if sent at _TOP_SPEED

    def __aiter__(self) -> AsyncIterator[Frame]:
        return self

    async def __anext__(self) -> Frame:
        while (received := await self._socket.receive())["type"] == "websocket.receive":
            text = received.get("text") or ""
            self._limit_rate(len(text or received.get("bytes") or b""))
            try:
                frame = _decode(replace_lone_surrogates(text.encode()))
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

    def _limit_rate(self, size: int) -> None:
        now = time.monotonic()
        seconds = max(size / _CHARS_A_SECOND, _LEAST_SECONDS)
        self._allowed_at = max(self._allowed_at, now) + seconds / _TOP_SPEED
        if (self._allowed_at - now) * _TOP_SPEED > self._limits.burst_seconds:
            raise InvalidInput("Frames are arriving far faster than real time.")


def error(message: str, **fields: str) -> dict[str, Any]:
    return {"type": "error", "message": message, **fields}
