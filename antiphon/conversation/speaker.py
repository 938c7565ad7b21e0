"""Turns the text of one reply into frames of audio."""

import asyncio
import time
from collections.abc import Callable, Sequence

from antiphon.conversation.agent import Piece, Script, Voicing
from antiphon.conversation.playback import Playback
from antiphon.engine.ipc.client import EngineClient

# Phonemising runs on the event loop, so long text goes in by slices with a yield after each piece.
SLICE_CHARACTERS = 80


class Speaker:
    def __init__(self, engine: EngineClient, voicing: Voicing) -> None:
        self.playback = Playback()
        self._voicing = voicing
        self._speech = engine.speak(voicing.model, voicing.voice, voicing.speed, live=True)
        self._script: Script | None = None
        self._unsaid = ""  # text that no piece covers yet
        self._covered = 0  # characters before it

    async def say(self, text: str) -> None:
        self._script = script = self._script or self._voicing.new_script()
        self._unsaid += text
        for start in range(0, len(text), SLICE_CHARACTERS):
            if pieces := script.feed(text[start : start + SLICE_CHARACTERS]):
                self._send(pieces)
                await asyncio.sleep(0)

    def flush(self) -> None:
        """Say the text that is waiting for the end of its sentence."""
        if self._script:
            self._send(self._script.finish())
            self._script = None

    def finish(self) -> None:
        self.flush()
        self._speech.finish()

    def cancel(self) -> None:
        self._speech.cancel()

    async def play(self, frame_samples: int, on_frame: Callable[[memoryview], None]) -> None:
        async for audio in self._speech:
            pcm = memoryview(audio.pcm)
            self.playback.add_audio(audio.piece, audio.pcm, time.monotonic())
            for start in range(0, len(pcm), 2 * frame_samples):
                on_frame(pcm[start : start + 2 * frame_samples])

    def _send(self, pieces: Sequence[Piece]) -> None:
        for piece in pieces:
            self._speech.say(piece.phonemes, piece.pause)
            skipped = max(self._unsaid.find(piece.text), 0)  # text with nothing to pronounce
            self.playback.add_piece(self._covered + skipped, piece.text)
            self._covered += skipped + len(piece.text)
            self._unsaid = self._unsaid[skipped + len(piece.text) :]
