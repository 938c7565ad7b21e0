"""One caller's socket, in either protocol: it speaks at the pace of real time and notes what comes back."""

import abc
import asyncio
import contextlib
import secrets
import time
from array import array
from collections import deque
from collections.abc import AsyncIterator, Sequence
from typing import Any, ClassVar

import aiohttp
import msgspec
import numpy as np
import soxr
from websockets import ConnectionClosed, WebSocketException
from websockets.asyncio.client import ClientConnection, connect

from antiphon.audio import LISTEN_RATE, SPEAK_RATE
from antiphon.bench.conversation.turns import Playback, Turn
from antiphon.bench.reports.report import MISSED
from antiphon.bench.target import Target
from antiphon.engine.interfaces import Pcm
from antiphon.errors import AntiphonError, Overloaded, Unavailable

AGENT = {"instructions": "You are a helpful voice assistant. Answer in two or three short sentences."}
_AGENT_ID = "antiphon-bench"
_BUSY_CLOSE_CODES = (1011, 1013)
_UNSENT_BYTES = 2**30  # so that a server that stops reading never slows a caller down


class _Event(msgspec.Struct, gc=False):
    """Of either protocol."""

    type: str
    turn: str = ""
    role: str = ""
    text: str | None = None
    final: bool = False
    pcm: bytes = b""
    audio: bytes = b""
    message: str = ""
    metrics: dict[str, float] | None = None


_decode = msgspec.json.Decoder(_Event).decode


class Connection(abc.ABC):
    frame_seconds: ClassVar[float]
    _socket: ClientConnection

    def __init__(self, lateness: "array[float]") -> None:
        self.turn = Turn(0, 0)  # events are recorded in this
        self.changed = asyncio.Event()  # the reply began or ended
        self.close_reason: str | None = None  # why the socket closed
        self._lateness = lateness  # of each frame that was sent
        self._ready = False
        self._tasks: list[asyncio.Task[None]] = []

    @staticmethod
    @abc.abstractmethod
    def frames(pcm: Pcm) -> list[bytes]:
        """An utterance, ready to send."""

    async def open(self, http: aiohttp.ClientSession, target: Target, share_slug: str) -> None:
        """Raises Overloaded if the call is refused."""
        url, hello = await self._address(http, target, share_slug)
        options: dict[str, Any] = {"compression": None, "proxy": None, "ping_interval": None}
        options |= {"open_timeout": None, "close_timeout": 1, "max_queue": None, "origin": target.origin}
        try:
            self._socket = await connect(url, write_limit=_UNSENT_BYTES, **options)
        except (OSError, WebSocketException) as error:
            raise Unavailable(f"The socket did not open: {error}") from None
        self._tasks.append(asyncio.create_task(self._read()))
        await self._send(**hello)
        while not self._ready:
            if self.close_reason:
                busy = self._socket.close_code in _BUSY_CLOSE_CODES
                raise (Overloaded if busy else Unavailable)(self.turn.error or self.close_reason)
            await self.changed.wait()
            self.changed.clear()

    @abc.abstractmethod
    async def speak(self, turn: Turn, frames: Sequence[bytes], barging: bool) -> None:
        """Returns at the end of the speech."""

    async def close(self) -> None:
        for task in self._tasks:
            task.cancel()
        if self._tasks:
            await self._socket.close()

    @abc.abstractmethod
    async def _address(self, http: aiohttp.ClientSession, target: Target, share_slug: str) -> tuple[str, Any]:
        """The socket's URL and first message."""

    @abc.abstractmethod
    def _record(self, event: _Event, now: float) -> None: ...

    async def _read(self) -> None:
        try:
            while True:
                message = await self._socket.recv(decode=False)
                now = time.monotonic()
                self._record(_decode(message), now)
        except ConnectionClosed:
            self.close_reason = (
                f"The socket closed with code {self._socket.close_code}. {self._socket.close_reason}"
            )
        except ValueError as error:
            self.close_reason = f"An event could not be read: {error}"
        self.changed.set()

    def _play(self, pcm: bytes, now: float) -> None:
        if self.turn.playback.audible_at is None:
            self.changed.set()
        self.turn.playback.play(pcm, now)

    def _end(self, error: str | None = None) -> None:
        self.turn.done, self.turn.error = True, self.turn.error or error
        self.changed.set()

    async def _send(self, **message: Any) -> None:
        await self._write(msgspec.json.encode(message), text=True)

    async def _write(self, data: bytes, text: bool) -> None:
        with contextlib.suppress(ConnectionClosed):  # the reader says so
            await self._socket.send(data, text=text)

    async def _send_at(self, due: float, frame: bytes, text: bool) -> float:
        await asyncio.sleep(due - time.monotonic())
        now = time.monotonic()
        self._lateness.append(max(now - due, 0))
        await self._write(frame, text)
        return now


class TicketConnection(Connection):
    frame_seconds = 0.1
    _turn_id = ""

    @staticmethod
    def frames(pcm: Pcm) -> list[bytes]:
        size = round(TicketConnection.frame_seconds * LISTEN_RATE)
        return [pcm[start : start + size].tobytes() for start in range(0, len(pcm), size)]

    async def speak(self, turn: Turn, frames: Sequence[bytes], barging: bool) -> None:
        self.turn, self._turn_id, due = turn, secrets.token_hex(8), turn.began_at
        turn.barge_in = MISSED if barging else None
        await self._send(type="start", turn=self._turn_id)
        for frame in frames:
            due += len(frame) / 2 / LISTEN_RATE
            sent_at = await self._send_at(due, frame, text=False)
        turn.spoke_until = sent_at
        await self._send(type="stop")

    async def _address(self, http: aiohttp.ClientSession, target: Target, share_slug: str) -> tuple[str, Any]:
        body = {"subject": f"bench-{secrets.token_hex(8)}", "origin": target.origin, "config": AGENT}
        ticket = await target.json(http, "POST", "/v1/sessions", body)
        return _socket_url(target, "/v1/conversation"), {"token": ticket["token"]}

    def _record(self, event: _Event, now: float) -> None:
        if event.turn != self._turn_id:
            return
        match event.type:
            case "audio":
                self._play(event.pcm, now)
            case "transcript" if event.final:
                self.turn.final_at = now
            case "listening" if self.turn.barge_in:
                self.turn.barge_in = now - self.turn.began_at
            case "done":
                self.turn.server_ms = event.metrics or {}
                self._end()
            case "error":
                self._end(event.message)
            case "ready":
                self._ready = True
                self.changed.set()


class FrameConnection(Connection):
    """Its microphone is always open, and sends silence between utterances."""

    frame_seconds = 0.032  # as the page script sends

    def __init__(self, lateness: "array[float]") -> None:
        super().__init__(lateness)
        self._unsent: deque[bytes] = deque()
        self._said = asyncio.Event()

    @staticmethod
    def frames(pcm: Pcm) -> list[bytes]:
        heard = soxr.resample(pcm, LISTEN_RATE, SPEAK_RATE)
        # Padded in front, so that the speech ends with a frame.
        rows = np.pad(heard, (-len(heard) % _FRAME, 0)).reshape(-1, _FRAME)
        return [_audio_frame(row.tobytes()) for row in rows]

    async def speak(self, turn: Turn, frames: Sequence[bytes], barging: bool) -> None:
        self.turn = turn
        turn.barge_in = MISSED if barging else None
        self._unsent.extend(frames)
        self._said.clear()
        await self._said.wait()
        if turn.barge_in == MISSED:
            self._forget_reply()

    async def _address(self, http: aiohttp.ClientSession, target: Target, share_slug: str) -> tuple[str, Any]:
        return _socket_url(target, f"/share/{share_slug}/voice?page_actions=0"), {"type": "talk_start"}

    async def _run_microphone(self) -> None:
        due, silence = time.monotonic(), _audio_frame(bytes(2 * _FRAME))
        while True:
            due += self.frame_seconds
            speaking = bool(self._unsent)
            sent_at = await self._send_at(due, self._unsent.popleft() if speaking else silence, text=True)
            if speaking and not self._unsent:
                self.turn.spoke_until = sent_at
                self._said.set()

    def _record(self, event: _Event, now: float) -> None:
        match event.type:
            case "audio":
                self._play(event.audio, now)
            case "transcript" if event.role == "user" and event.text is not None:
                self.turn.final_at = now
            case "transcript_flush" if event.role == "assistant" and self.turn.playback.seconds:
                self._end()
            case "interrupt":
                if self.turn.barge_in == MISSED:
                    self.turn.barge_in = now - self.turn.began_at
                self._forget_reply()
            case "error":
                self._end(event.message)
            case "session.ready":
                self._ready = True
                self._tasks.append(asyncio.create_task(self._run_microphone()))
                self.changed.set()

    def _forget_reply(self) -> None:
        """What has come so far answered an earlier turn, or only the start of this one."""
        self.turn.playback, self.turn.final_at, self.turn.done = Playback(), None, False


_FRAME = round(FrameConnection.frame_seconds * SPEAK_RATE)
CONNECTIONS: dict[str, type[Connection]] = {"ticket": TicketConnection, "frames": FrameConnection}


def _audio_frame(pcm: bytes) -> bytes:
    return msgspec.json.encode({"type": "audio", "audio": pcm})


def _socket_url(target: Target, path: str) -> str:
    """Not the URL that the server gives out, which may lead through a proxy that was not asked for."""
    return f"ws{target.url.removeprefix('http')}{path}"


@contextlib.asynccontextmanager
async def temporary_share(http: aiohttp.ClientSession, target: Target, protocol: str) -> AsyncIterator[str]:
    """The slug of a share that lasts for the run, which only the frame protocol needs."""
    slug = f"bench-{secrets.token_hex(16)}"
    if protocol != "frames":
        yield slug
        return
    await target.request(http, "PUT", f"/v1/agents/{_AGENT_ID}", AGENT)
    await target.request(http, "PUT", f"/v1/shares/{slug}", {"agent": _AGENT_ID})
    try:
        yield slug
    finally:
        with contextlib.suppress(AntiphonError):  # a server that has died must not cost the results
            await target.request(http, "DELETE", f"/v1/shares/{slug}")
