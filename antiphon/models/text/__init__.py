"""The text front end: turns written text into pieces for a voice model. It imports no model runtime."""

from antiphon.models.text.script import Piece, Script, warm_up

__all__ = ["Piece", "Script", "warm_up"]
