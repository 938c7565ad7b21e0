"""Standalone speech: text in, audio out, with no conversation."""

import asyncio
import contextlib
from collections.abc import AsyncGenerator
from importlib.metadata import version
from typing import Annotated, Literal

from pydantic import Field, field_validator

from antiphon import audio
from antiphon.control.agent_config import Tts
from antiphon.control.services import Services
from antiphon.control.shapes import Bound, serialize
from antiphon.control.speech_cache import Clip
from antiphon.errors import InvalidInput
from antiphon.models.catalog import Voice
from antiphon.models.text.narration import narrate

BYTES_PER_SECOND = 2 * audio.SPEAK_RATE
_RELEASE = version("antiphon")  # a later one may say the same text better


class SpeechRequest(Tts):
    text: Annotated[str, Field(min_length=1), Bound("speech_chars")]
    format: Literal["pcm", "wav", "mp3"] = "pcm"
    cache: bool = True

    @field_validator("text")
    @classmethod
    def _not_blank(cls, text: str) -> str:
        if text.isspace():
            raise ValueError("must not be only whitespace")
        return text


async def stream(services: Services, project_id: str, voice: Voice, text: str) -> AsyncGenerator[bytes, None]:
    """PCM at SPEAK_RATE, once it is the request's turn. Closing the generator cancels the work."""
    services.require_ready()
    chunks = narrate(services.engine, voice, text)
    async with services.speech_queue.turn(project_id), contextlib.aclosing(chunks):
        async for chunk in chunks:
            yield chunk


async def synthesize(services: Services, project_id: str, request: SpeechRequest) -> tuple[Clip, bool]:
    """The clip, and whether it came from the cache."""
    voice = request.choose(services.loaded("tts"))
    key = serialize([_RELEASE, voice.spec.id, voice.name, voice.speed, request.format, request.text])
    if request.cache and (cached := await asyncio.to_thread(services.speech_cache.get, project_id, key)):
        return cached, True
    async with contextlib.aclosing(stream(services, project_id, voice, request.text)) as chunks:
        pcm = b"".join([chunk async for chunk in chunks])
    if not pcm:
        raise InvalidInput("text: holds nothing that can be spoken.")
    if request.format == "pcm":
        encoded = pcm
    else:
        encoded = await asyncio.to_thread(audio.encode, pcm, request.format, audio.SPEAK_RATE)
    clip = Clip(encoded, len(pcm) / BYTES_PER_SECOND)
    if request.cache:
        await asyncio.to_thread(services.speech_cache.put, project_id, key, clip)
    return clip, False
