"""What each family of voice models reads in place of words."""

import re
import unicodedata
from collections.abc import Callable

from antiphon.models.catalog import Voice
from antiphon.models.text import espeak
from antiphon.models.text.english import misaki
from antiphon.models.text.english.normalise import PUNCTUATION
from antiphon.models.text.english.numerals import letters
from antiphon.models.text.rules import Rules

_CLAUSE = re.compile(rf"([^{PUNCTUATION}]+)([{PUNCTUATION}]?)")

# What espeak-ng would otherwise get wrong.
_respellings = Rules()
_respellings.replace(r"\b(?i:m+-?hm+)\b", "uh-huh")
_respellings.replace(r"\b(?i:mmm+)\b", "hmm")
_respellings.replace(r"\b(?i:shh+)\b", "shush")
_respellings.replace(r"\b([A-Z]{2,})s\b", r"\1's")  # it drops the plural of "LLMs"
_respellings.replace(r"\b(?:ETA|FAQ)\b", lambda match: letters(match[0]))
_respellings.replace(r"\bSaaS\b", "sass")
_respellings.replace(r"(?<=\w[ -])A\b(?!')|\bA(?=-|$| (?:and|or|is|to)\b)", "eigh")  # the letter


def _by_clause(spoken: str, transcribe: Callable[[str], str]) -> str:
    """espeak-ng drops punctuation, which the voices need for their intonation."""
    clauses = (
        (transcribe(_respellings.apply(words.strip())), mark) for words, mark in _CLAUSE.findall(spoken)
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
    """For Kitten, which needs the letters too and so calls this itself."""
    return _by_clause(spoken, lambda words: espeak.transcribe(words, "en-us").replace(espeak.TIE, ""))


_NOTATIONS = {"misaki": _misaki, "espeak": _espeak, "letters": _letters}


def notate(spoken: str, voice: Voice) -> str:
    """Normalised text in the notation of the voice's model."""
    return _NOTATIONS[voice.spec.notation](spoken, voice)
