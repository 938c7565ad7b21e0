"""The usual way to serve a voice agent, as a baseline: a thread for each caller, on the makers' runtimes.

It speaks just enough of the ticket protocol for the benchmark's callers. Each utterance is transcribed
whole at `stop`, and the reply is synthesised a sentence at a time as the LLM streams it.
"""

import asyncio
import contextlib
import re
import secrets
import time
from collections.abc import AsyncIterator, Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import httpx
import msgspec
from aiohttp import WSMsgType, web

from antiphon import audio
from antiphon.bench.stt import clips as stt_clips
from antiphon.bench.stt import peers as stt_peers
from antiphon.bench.target import Target
from antiphon.bench.tts import peers as tts_peers
from antiphon.errors import Unavailable
from antiphon.models import catalog
from antiphon.models.host import Host

_SENTENCE_END = re.compile(r"(?<=[.!?])\s+")


class UsualStack:
    def __init__(self, stt: str, tts: str, host: Host, seeded: bool, llm_url: str) -> None:
        try:
            self._transcribe = stt_peers.open_peer(catalog.MODELS[stt], host, seeded)
            self._voice = tts_peers.open_peer(catalog.choose_voice([tts]), host, seeded)
        except ImportError as error:
            raise Unavailable(f"a runtime is not installed ({error})") from None
        self._llm = httpx.Client(base_url=llm_url, limits=httpx.Limits(), timeout=None, trust_env=False)
        self._transcribe(audio.to_samples(stt_clips.bundled(1)[0].pcm))
        list(self._voice.stream("This warms it up."))

    @contextlib.asynccontextmanager
    async def serve(self) -> AsyncIterator[Target]:
        secret, app = secrets.token_hex(16), web.Application()  # in its URL, in place of a key
        app.router.add_post(f"/{secret}/v1/sessions", self._ticket)
        app.router.add_get(f"/{secret}/v1/conversation", self._call)
        runner = web.AppRunner(app, access_log=None)
        await runner.setup()
        try:
            await web.TCPSite(runner, "127.0.0.1", 0, backlog=4096).start()
            origin = f"http://127.0.0.1:{runner.addresses[0][1]}"
            yield Target(f"{origin}/{secret}", origin, secret)
        finally:
            await runner.cleanup()

    async def _ticket(self, request: web.Request) -> web.Response:
        return web.json_response({"token": ""})

    async def _call(self, request: web.Request) -> web.WebSocketResponse:
        socket, thread, loop = web.WebSocketResponse(), ThreadPoolExecutor(1), asyncio.get_running_loop()
        await socket.prepare(request)
        turn, heard = "", bytearray()

        async def send(**event: Any) -> None:
            with contextlib.suppress(ConnectionError):
                await socket.send_frame(msgspec.json.encode(event), WSMsgType.TEXT)

        def answer(answering: str, pcm: bytes, stopped_at: float) -> None:
            def emit(**event: Any) -> None:
                asyncio.run_coroutine_threadsafe(send(turn=answering, **event), loop)

            try:
                self._answer(pcm, stopped_at, emit, lambda: turn == answering and not socket.closed)
            except Exception as error:
                emit(type="error", message=f"The runtime raised {type(error).__name__}.")

        async for received in socket:
            if received.type is WSMsgType.BINARY:
                heard += received.data
            elif (message := received.json()).get("type") == "start":
                turn, heard = message["turn"], bytearray()
                await send(type="listening", turn=turn)
            elif message.get("type") == "stop":
                thread.submit(answer, turn, bytes(heard), time.monotonic())
            else:
                await send(type="ready")
        thread.shutdown(wait=False, cancel_futures=True)
        return socket

    def _answer(
        self, pcm: bytes, stopped_at: float, emit: Callable[..., None], wanted: Callable[[], bool]
    ) -> None:
        text = self._transcribe(audio.to_samples(pcm))
        emit(type="transcript", text=text, final=True)
        metrics = {"stt_final_ms": 1000 * (time.monotonic() - stopped_at)}
        for sentence in self._sentences(text):
            metrics.setdefault("first_text_ms", 1000 * (time.monotonic() - stopped_at))
            if not wanted():
                return
            for samples in self._voice.stream(sentence):
                metrics.setdefault("first_audio_ms", 1000 * (time.monotonic() - stopped_at))
                emit(type="audio", pcm=audio.to_pcm(samples).tobytes())
        emit(type="done", metrics=metrics)

    def _sentences(self, said: str) -> Iterator[str]:
        body, unspoken = {"messages": [{"role": "user", "content": said}], "stream": True}, ""
        with self._llm.stream("POST", "/chat/completions", json=body) as response:
            for line in response.iter_lines():
                if line.startswith("data: {"):
                    unspoken += msgspec.json.decode(line[6:])["choices"][0]["delta"].get("content", "")
                    *whole, unspoken = _SENTENCE_END.split(unspoken)
                    yield from whole
        if unspoken:
            yield unspoken
