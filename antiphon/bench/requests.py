"""One request of each kind, as its users make it. Each yields as the parts of its answer arrive."""

import contextlib
import json
from collections.abc import AsyncGenerator, AsyncIterator, Callable, Iterable, Iterator
from dataclasses import dataclass
from typing import Any, TypeAlias

import aiohttp
import grpc

from antiphon import audio
from antiphon.api.protocols.grpc.messages import SERVICE, pb
from antiphon.bench.conversation.connections import AGENT
from antiphon.bench.target import Target
from antiphon.engine.interfaces import Pcm
from antiphon.errors import Unavailable

Parts: TypeAlias = AsyncIterator[object]
Speaker: TypeAlias = Callable[["Client", str], Parts]
Listener: TypeAlias = Callable[["Client", Pcm], Parts]


@dataclass(frozen=True)
class Client:
    target: Target
    http: aiohttp.ClientSession
    channel: grpc.aio.Channel

    def speech(self, text: str) -> Parts:
        return self.target.stream(self.http, "POST", "/v1/speech", json={"text": text, "cache": False})

    def openai_speech(self, text: str) -> Parts:
        return self.target.stream(self.http, "POST", "/v1/audio/speech", json={"input": text})

    def openai_transcription(self, pcm: Pcm) -> Parts:
        form = aiohttp.FormData()
        form.add_field("file", audio.encode(pcm, "wav", audio.LISTEN_RATE), filename="speech.wav")
        return self.target.stream(self.http, "POST", "/v1/audio/transcriptions", data=form)

    def synthesize(self, text: str) -> Parts:
        return self._call("Synthesize", [{"config": {}}, {"text": text}])

    def transcribe(self, pcm: Pcm) -> Parts:
        return self._call("Transcribe", [{"config": {}}, *_seconds(pcm)])

    async def converse(self, pcm: Pcm) -> Parts:
        """A whole recording at once, and the reply's audio."""
        config = {"subject": "bench", "config_json": json.dumps(AGENT)}
        turn = [{"config": config}, {"start": {"turn": "1"}}, *_seconds(pcm), {"stop": {}}]
        async with contextlib.aclosing(self._call("Converse", turn)) as events:
            async for event in events:
                if event.HasField("error"):
                    raise Unavailable(event.error.message)
                if event.HasField("audio"):
                    yield event

    async def _call(self, name: str, requests: Iterable[dict[str, Any]]) -> AsyncGenerator[Any, None]:
        method = SERVICE.methods_by_name[name]
        request, reply = getattr(pb, method.input_type.name), getattr(pb, method.output_type.name)
        call = self.channel.stream_stream(
            f"/{SERVICE.full_name}/{name}", request.SerializeToString, reply.FromString
        )
        metadata = [("authorization", f"Bearer {self.target.key}")]
        try:
            async for message in call((request(**each) for each in requests), metadata=metadata):
                yield message
        except grpc.aio.AioRpcError as error:
            raise Unavailable(f"{error.code().name}: {error.details()}") from None


def _seconds(pcm: Pcm) -> Iterator[dict[str, Any]]:
    for start in range(0, len(pcm), audio.LISTEN_RATE):
        yield {"audio": pcm[start : start + audio.LISTEN_RATE].tobytes()}
