"""Writes words in the notation that each family of voice models reads: its phonemes, or plain letters."""

import re
import unicodedata
from collections.abc import Callable

from antiphon.models.catalog import Voice
from antiphon.models.text import espeak
from antiphon.models.text.english import misaki, respellings
from antiphon.models.text.english.normalise import PUNCTUATION

_CLAUSE = re.compile(rf"([^{PUNCTUATION}]+)([{PUNCTUATION}]?)")


def _by_clause(spoken: str, transcribe: Callable[[str], str]) -> str:
    """Transcribe each clause and put its punctuation back: espeak-ng drops it, and intonation needs it."""
    clauses = (
        (transcribe(respellings.rules.apply(words.strip())), mark) for words, mark in _CLAUSE.findall(spoken)
    )
    return " ".join(phonemes + mark for phonemes, mark in clauses if phonemes)


def _misaki(spoken: str, voice: Voice) -> str:
    return _by_clause(spoken, misaki.british if voice.name.startswith("b") else misaki.american)


def _espeak(spoken: str, voice: Voice) -> str:
    # The LJSpeech voice is American, but its JSON says that it was trained on espeak-ng's British "en".
    phonemes = _by_clause(spoken, lambda words: espeak.transcribe(words, "en").replace(espeak.TIE, ""))
    return unicodedata.normalize("NFD", phonemes.replace("—", ",").replace("…", "."))


def _letters(spoken: str, voice: Voice) -> str:
    return spoken


def american_ipa(spoken: str) -> str:
    """For Kitten, which is sent letters because it needs them too, and calls this in the engine."""
    return _by_clause(spoken, lambda words: espeak.transcribe(words, "en-us").replace(espeak.TIE, ""))


_NOTATIONS = {"misaki": _misaki, "espeak": _espeak, "letters": _letters}


def notate(spoken: str, voice: Voice) -> str:
    """Normalised text in the notation of the voice's model."""
    return _NOTATIONS[voice.spec.notation](spoken, voice)
