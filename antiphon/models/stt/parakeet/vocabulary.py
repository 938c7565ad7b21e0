"""Turns the transducer's tokens into timed words."""

import itertools
import math
from collections.abc import Sequence
from typing import NamedTuple

import regex
from tokenizers import Tokenizer

from antiphon.audio import LISTEN_RATE
from antiphon.engine.transcripts import Word
from antiphon.models.stt.parakeet.checkpoint import ROW_SAMPLES

ROW_SECONDS = ROW_SAMPLES / LISTEN_RATE

_CONTROL = regex.compile(r"<.*>")  # such as <unk>
_NON_LATIN = regex.compile(r"[\p{L}--\p{Latin}]", regex.V1)
_SPOKEN = regex.compile(r"[\w%$€£]")


class Token(NamedTuple):
    id: int
    row: int  # from the start of its clip
    rows: int  # its duration
    log_probability: float


class Vocabulary:
    def __init__(self, tokenizer: Tokenizer) -> None:
        pieces = [tokenizer.id_to_token(index) or "" for index in range(tokenizer.get_vocab_size())]
        self._texts = ["" if _CONTROL.fullmatch(piece) else piece.replace("▁", " ") for piece in pieces]
        self._spoken = [bool(_SPOKEN.search(text)) for text in self._texts]
        self.non_latin = [bool(_NON_LATIN.search(text)) for text in self._texts]

    def words(self, tokens: Sequence[Token], offset: float = 0.0) -> list[Word]:
        """Punctuation joins a word, but adds nothing to its times or its confidence."""
        words: list[Word] = []
        opening = " "  # what has come of the next word before its first letter, such as " ¿"
        for token, row, rows, log_probability in tokens:
            text = self._texts[token]
            if text.startswith(" "):
                if words:  # punctuation that stands alone, such as a dash, stays with the word before
                    words[-1].text += opening.rstrip()
                opening, text = " ", text[1:]
            start, end = offset + row * ROW_SECONDS, offset + (row + max(rows, 1)) * ROW_SECONDS
            if not opening:
                word = words[-1]
                word.text += text
                if self._spoken[token]:
                    word.end, word.confidence = end, (word.confidence or 0) * math.exp(log_probability)
            elif self._spoken[token]:
                words.append(Word(opening + text, start, end, math.exp(log_probability)))
                opening = ""
            else:
                opening += text
        if words:
            words[-1].text += opening.rstrip()
        for word, following in itertools.pairwise(words):
            word.end = min(word.end, following.start)
        return words
