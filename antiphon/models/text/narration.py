"""Standalone speech: a whole text through the front end and an engine."""

import asyncio
from collections.abc import AsyncGenerator

from antiphon.engine.ipc.client import EngineClient
from antiphon.models.catalog import Voice
from antiphon.models.text import Script

_SLICE = 256  # characters read at a time, so that the first audio does not wait for the last phonemes
_PIECES_AHEAD = 64


async def narrate(engine: EngineClient, voice: Voice, text: str) -> AsyncGenerator[bytes, None]:
    """PCM16 at SPEAK_RATE, as it is made. Closing the generator cancels the rest."""
    script, said, heard = Script(voice, live=False), 0, 0
    with engine.speak(voice.spec.id, voice.name, voice.speed, live=False) as speech:
        for start in range(0, len(text), _SLICE):
            pieces = script.feed(text[start : start + _SLICE])
            last = start + _SLICE >= len(text)
            for piece in (*pieces, *(script.finish() if last else ())):
                speech.say(piece.phonemes, piece.pause)
                said += 1
            if last:
                break
            await asyncio.sleep(0)
            while said - heard > _PIECES_AHEAD:
                chunk = await anext(speech)
                heard = chunk.piece
                yield chunk.pcm
        speech.finish()
        async for chunk in speech:
            yield chunk.pcm
