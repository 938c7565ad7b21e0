"""Speech as an audio file that grows, or as events that carry one."""

import asyncio
import contextlib
from collections.abc import AsyncGenerator

from antiphon import audio
from antiphon.api.protocols.openai_audio.shapes import SpeechRequest
from antiphon.api.protocols.openai_audio.streaming import EVENTS, Streamed, event
from antiphon.api.rest.speech import MEDIA_TYPES
from antiphon.control.configs.model_names import loaded_voice
from antiphon.control.services import Services
from antiphon.control.standalone import speech
from antiphon.errors import InvalidInput

_MEDIA_TYPES = MEDIA_TYPES | {"opus": "audio/ogg", "aac": "audio/aac", "flac": "audio/flac"}


def respond(services: Services, project_id: str, request: SpeechRequest) -> Streamed:
    file = _file(services, project_id, request)
    if request.stream_format == "sse":
        return Streamed(_events(file), EVENTS)
    return Streamed(file, _MEDIA_TYPES[request.response_format])


async def _file(services: Services, project_id: str, request: SpeechRequest) -> AsyncGenerator[bytes, None]:
    voice = loaded_voice(services, request.model, request.voice, request.speed)
    encoder: audio.Encoder | None = None
    async with contextlib.aclosing(speech.stream(services, project_id, voice, request.input)) as chunks:
        async for pcm in chunks:
            encoder = encoder or await asyncio.to_thread(
                audio.Encoder, request.response_format, audio.SPEAK_RATE
            )
            if encoded := await asyncio.to_thread(encoder.write, pcm):
                yield encoded
    if encoder is None:
        raise InvalidInput("input: holds nothing that can be spoken.")
    if encoded := await asyncio.to_thread(encoder.close):
        yield encoded


async def _events(file: AsyncGenerator[bytes, None]) -> AsyncGenerator[bytes, None]:
    async with contextlib.aclosing(file):
        async for chunk in file:
            yield event(type="speech.audio.delta", audio=chunk)
    yield event(type="speech.audio.done")
