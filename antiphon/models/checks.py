"""The start-up check: a recogniser must read a known clip, and then reads back each voice."""

import difflib
import re
import time
from pathlib import Path

import numpy as np
import soxr

from antiphon import audio
from antiphon.engine.ipc.client import EngineClient
from antiphon.errors import Unavailable
from antiphon.models import catalog
from antiphon.models.text import warm_up
from antiphon.models.text.narration import narrate

CLIP = Path(__file__).parent / "assets" / "check.wav"
CLIP_TEXT = "The morning train leaves from the old station."
PHRASE = "Please bring the blue book to the table."
# Of the words. A broken model gets next to none right; a sound one may miss a couple.
MIN_AGREEMENT = 0.6
REPLY_SECONDS = 7


async def check_recogniser(engine: EngineClient, model: str) -> float:
    """Returns the seconds that one utterance took."""
    blocks, began = list(audio.decode(CLIP)), time.monotonic()
    _compare(CLIP_TEXT, await engine.transcribe(model, blocks), "it heard")
    return time.monotonic() - began


async def check_voice(engine: EngineClient, model: str, recogniser: str) -> float:
    """Returns the seconds that a typical reply would take to synthesise."""
    voice = catalog.choose_voice([model])
    warm_up([voice.spec])
    began = time.monotonic()
    chunks = [chunk async for chunk in narrate(engine, voice, PHRASE)]
    seconds = time.monotonic() - began
    spoken = soxr.resample(np.frombuffer(b"".join(chunks), np.int16), audio.SPEAK_RATE, audio.LISTEN_RATE)
    _compare(PHRASE, await engine.transcribe(recogniser, [spoken]), f"{recogniser} heard")
    return seconds * REPLY_SECONDS * audio.LISTEN_RATE / len(spoken)


def _compare(expected: str, heard: str, who: str) -> None:
    said, got = [re.findall(r"[a-z']+", text.lower()) for text in (expected, heard)]
    if difflib.SequenceMatcher(None, said, got).ratio() < MIN_AGREEMENT:
        raise Unavailable(f"it failed the start-up check: for {expected!r} {who} {heard[:80]!r}")
