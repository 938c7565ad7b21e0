"""Puts a caller's keyterms in place of words that sound like them, where the recogniser was unsure."""

import functools
import re
from collections.abc import Sequence

import numpy as np
from anyascii import anyascii
from rapidfuzz.distance import Levenshtein
from rapidfuzz.process import cdist

from antiphon.engine.transcripts import Word
from antiphon.models.text import espeak

MAX_WORDS = 4  # that one keyterm can have been heard as
_SURE = 0.9  # confidence from which words stand, unless they are the keyterm letter for letter
_UNKNOWN_CONFIDENCE = 0.7
# The share of its sounds in which a keyterm may differ from words of no confidence, and from sure ones.
_TOLERANCE = (0.36, 0.2)
# A short word sounds like many others, so the tolerance grows from none to all over these numbers of sounds.
_SOUNDS = (3, 7)
_PARTS = re.compile(r"(\W*)(.*?)((?:'s)?\W*)", re.DOTALL)
_MARKS = re.compile(rf"[ˈˌːʲ̩̃ {espeak.TIE}]")
# Sounds that a recogniser confuses, which count as half a difference.
_KINDS = ("aeiouæɑɐɒɔəɚɛɜɪʊʌᵻ", "pb", "tdɾʔ", "kɡ", "fvθð", "sz", "ʃʒ", "mnŋ", "ɹr")
_BY_KIND = {ord(sound): kind[0] for kind in _KINDS for sound in kind}


def respell(words: Sequence[Word], keyterms: Sequence[str]) -> list[Word]:
    """It phonemises, so for more than one utterance call it on a thread."""
    result = list(words)
    if not keyterms:
        return result
    taken: set[int] = set()
    replacements = []
    for _, first, last, term in sorted(_matches(words, keyterms)):
        if taken.isdisjoint(range(first, last)):
            taken.update(range(first, last))
            if term:
                replacements.append((first, last, term))
    for first, last, term in sorted(replacements, reverse=True):
        before, after = _split(words[first].text)[0], _split(words[last - 1].text)[2]
        after = after.removeprefix(term[len(term.rstrip("+#.!?")) :])  # as in "C++" and "Inc."
        confidences = [word.confidence for word in words[first:last] if word.confidence is not None]
        text, start, end = f"{before}{term}{after}", words[first].start, words[last - 1].end
        result[first:last] = [Word(text, start, end, min(confidences, default=None))]
    return result


def terms_in(prompt: str) -> list[str]:
    """The names in a free text: the items of a list, or else words with capitals inside a sentence."""
    items = [item.strip(" .") for item in re.split(r"[,;:\n]", prompt)]
    if len(items) > 1 and all(len(item.split()) <= 3 for item in items):
        return [item for item in items if item != item.lower()]
    words = re.finditer(r"(^|[.!?]\s+)?\b(\w[\w'-]*)", prompt.strip())
    alone = len(prompt.split()) == 1
    names = (word[2] for word in words if any(map(str.isupper, word[2][word[1] is not None and not alone :])))
    return [name for name in dict.fromkeys(names) if len(name) > 2 and not name.startswith("I'")]


def _matches(words: Sequence[Word], keyterms: Sequence[str]) -> list[tuple[float, int, int, str]]:
    """How far off each is, its first word, the one after its last, and the keyterm or "" to keep them."""
    by_letters = {_letters(term): term for term in keyterms if _letters(term)}
    matches: list[tuple[float, int, int, str]] = []
    spans: list[tuple[int, int]] = []
    heard, tolerances = [], []
    for first in range(len(words)):
        for last in range(first + 1, min(first + MAX_WORDS, len(words)) + 1):
            span = words[first:last]
            if len(span) > 1 and not span[-2].text[-1].isalnum():
                break  # no keyterm runs over punctuation
            text = " ".join(_split(word.text)[1] for word in span)
            confidence = min(_UNKNOWN_CONFIDENCE if w.confidence is None else w.confidence for w in span)
            if term := by_letters.get(_letters(text)):
                # Sure of "bill" or "a part", the recogniser did not mean "Bill" or "Apart".
                plain = confidence >= _SURE and text.islower() and term[1:].islower()
                same = text.lower() == term.lower() and term.islower()
                matches.append((-len(text), first, last, "" if plain or same else term))
            elif text.islower() and {f"{text}s", text.removesuffix("s")} & by_letters.keys():
                matches.append((0, first, last, ""))  # its singular or plural
            elif confidence < _SURE:
                spans.append((first, last))
                heard.append(_sounds(text))
                tolerances.append(np.interp(confidence, (0, _SURE), _TOLERANCE))
    if not spans or not (terms := list(by_letters.values())):
        return matches
    wanted = [_sounds(term) for term in terms]
    exact = cdist(heard, wanted, scorer=Levenshtein.normalized_distance)
    by_kind = [[each.translate(_BY_KIND) for each in side] for side in (heard, wanted)]
    distances = (exact + cdist(*by_kind, scorer=Levenshtein.normalized_distance)) / 2
    allowed = np.outer(tolerances, np.interp([len(each) for each in wanted], _SOUNDS, (0, 1)))
    return matches + [
        (float(distances[row, column]), spans[row][0], spans[row][1], terms[column])
        for row, column in zip(*np.nonzero(distances <= allowed), strict=True)
        if heard[row]
    ]


def _split(text: str) -> tuple[str, str, str]:
    """What comes before a word, the word, and what comes after it."""
    parts = _PARTS.fullmatch(text)
    assert parts
    return parts[1], parts[2], parts[3]


def _letters(text: str) -> str:
    return re.sub(r"[^\w+#]", "", text.lower())  # "C#" is not "C"


@functools.lru_cache(20_000)
def _sounds(text: str) -> str:
    """By English rules in any language. Both sides of a comparison get the same ones."""
    return _MARKS.sub("", espeak.transcribe(re.sub(r"[^\w' ]", " ", anyascii(text)), "en-us"))
