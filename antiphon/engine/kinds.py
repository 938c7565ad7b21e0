"""The kinds of model. Apart from their interfaces, so that the catalog needs only the standard library."""

from typing import Literal, TypeAlias

Kind: TypeAlias = Literal["stt", "tts", "llm", "turn"]  # "turn" tells whether a speaker has finished
