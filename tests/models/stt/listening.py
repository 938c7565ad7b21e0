"""Speech for the recognisers' tests, and hearing it through an engine."""

import asyncio
import random
import re

import numpy as np

from antiphon.engine import local
from antiphon.engine.interfaces import Models
from antiphon.engine.transcripts import DEFAULT_OPTIONS
from tests import support
from tests.conversation.turn_detection.voices import say
from tests.recordings import read, silence

DIGITS = ("zero", "one", "two", "three", "four", "five", "six", "seven", "eight", "nine")


async def hear(model, clips, options=DEFAULT_OPTIONS):
    """The words of each recording."""
    async with local.run(Models(stt={model: support.model(model)}, vad=support.detector())) as engine:

        async def words_of(pcm):
            return [word async for words in engine.recognise(model, [pcm], options) for word in words]

        return await asyncio.gather(*map(words_of, clips))


def synthesise(text):
    return np.concatenate([silence(0.3), say(text), silence(0.3)])


def dictate(speech_dir, number, seed=0):
    """One speaker's recorded digits, joined with an even gap. Some begin on the very first sample."""
    draw, speaker = random.Random(seed), ("jackson", "theo")[seed % 2]
    gap = silence((0.25, 0.1, 0.5)[seed % 3])
    takes = [read(speech_dir / "digits" / f"{digit}_{speaker}_{draw.randint(1, 4)}.wav") for digit in number]
    return np.concatenate([part for take in takes for part in ((gap, take), (take, gap))[seed // 2 % 2]])


def digits_in(text):
    return re.sub(r"\D", "", re.sub("|".join(DIGITS), lambda word: str(DIGITS.index(word[0])), text.lower()))
