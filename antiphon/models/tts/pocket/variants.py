"""How Pocket and Phonon differ in their makers' runtimes: the prompt, and how a piece starts and ends."""

import math
from collections.abc import Callable
from dataclasses import dataclass

from anyascii import anyascii

from antiphon.audio import SPEAK_RATE
from antiphon.models.tts.pocket.config import FRAME

TEMPERATURE = 0.3  # the variance of the noise
_TOKENS_PER_SECOND = 3  # slower than anyone speaks
_PHONON_MARKS = str.maketrans({";": ",", ":": ",", "—": ",", "…": "."})


@dataclass(frozen=True)
class Variant:
    prompt: Callable[[str], str]  # a piece as the model was trained to read it
    earliest_end: int  # the first frame whose end signal is believed
    tail: int  # frames made from that signal on; a short piece gets two more
    fade_in: int  # samples, which hide the click of a fresh decoder
    extra_context: int  # Phonon's decoder counts its context without the position itself
    slack_seconds: float = 2.0

    def frame_limit(self, tokens: int) -> int:
        """Where a piece is stopped if the model never signals its end."""
        return math.ceil((tokens / _TOKENS_PER_SECOND + self.slack_seconds) * (SPEAK_RATE / FRAME))

    def tail_for(self, text: str) -> int:
        return self.tail + 2 * (len(text.split()) <= 4)


def _capital(text: str) -> str:
    return text[:1].upper() + text[1:]


def _for_pocket(text: str) -> str:
    # After anything but a sentence's end it garbles or repeats the last word.
    return _capital(text if text.endswith(tuple(".!?…")) else text.rstrip(",;:—- ") + ".")


def _for_phonon(text: str) -> str:
    text = anyascii(text.translate(_PHONON_MARKS))
    return _capital(text + "." if text[-1:].isalnum() else text)


POCKET = Variant(_for_pocket, earliest_end=6, tail=3, fade_in=SPEAK_RATE // 200, extra_context=0)
PHONON = Variant(_for_phonon, earliest_end=0, tail=2, fade_in=0, extra_context=1)
