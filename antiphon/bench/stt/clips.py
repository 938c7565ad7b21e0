"""The speech that `bench stt` sends, and the scoring of what comes back."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import soxr

from antiphon import audio
from antiphon.engine.interfaces import Pcm
from antiphon.engine.ipc.client import EngineClient
from antiphon.engine.streams.trimming import AUDIBLE
from antiphon.errors import InvalidInput
from antiphon.models import catalog, checks
from antiphon.models.text.narration import narrate


@dataclass(frozen=True)
class Clip:
    pcm: Pcm  # at LISTEN_RATE, ending with its last audible sample so that `stop` follows speech
    text: str

    @classmethod
    def of(cls, pcm: Pcm, text: str) -> "Clip":
        loud = np.flatnonzero((pcm > AUDIBLE) | (pcm < -AUDIBLE))
        return cls(pcm[: loud[-1] + 1] if len(loud) else pcm, text)

    @property
    def seconds(self) -> float:
        return len(self.pcm) / audio.LISTEN_RATE


def recorded(folder: Path, count: int | None) -> list[Clip]:
    """Each line of the folder's transcripts.tsv is a file's name, a tab and its words."""
    listing, clips = folder / "transcripts.tsv", []
    try:
        lines = listing.read_text("utf-8-sig").splitlines()
    except (OSError, UnicodeError) as error:
        raise InvalidInput(f"Cannot read {listing} as UTF-8 text: {error}") from error
    for number, line in [(number, line) for number, line in enumerate(lines, 1) if line.strip()][:count]:
        name, _, text = line.partition("\t")
        try:
            if not text.strip():
                raise InvalidInput("Expected a file name, a tab and the words spoken.")
            clips.append(Clip.of(read(folder / name.strip()), text.strip()))
        except InvalidInput as error:
            raise InvalidInput(f"{listing}, line {number}: {error}") from error
    if not clips:
        raise InvalidInput(f"{listing} lists no recordings.")
    return clips


async def synthesised(engine: EngineClient, model: str, texts: Sequence[str]) -> list[Clip]:
    clips = []
    for text in texts:
        chunks = [chunk async for chunk in narrate(engine, catalog.choose_voice([model]), text)]
        pcm = soxr.resample(np.frombuffer(b"".join(chunks), np.int16), audio.SPEAK_RATE, audio.LISTEN_RATE)
        clips.append(Clip.of(pcm, text))
    return clips


def bundled(count: int, seconds: tuple[float, float] = (4.84, 5.16)) -> list[Clip]:
    """The start-up check's clip on a loop: speech that needs no voice model."""
    pcm = Clip.of(read(checks.CLIP), "").pcm
    looped = np.tile(pcm, 6 * audio.LISTEN_RATE // len(pcm) + 1)
    # The lengths differ so that `stop` falls at every point between two partials.
    lengths = np.linspace(*seconds, count) * audio.LISTEN_RATE
    return [Clip(looped[-int(length) :], "") for length in lengths]


def word_error_rate(said: Sequence[str], heard: Sequence[str]) -> float:
    """Whatever the case, the punctuation and the way numbers are written."""
    import jiwer
    from transformers.models.whisper.english_normalizer import EnglishTextNormalizer

    normalise = EnglishTextNormalizer({})
    return jiwer.wer([normalise(text) for text in said], [normalise(text) for text in heard])


def read(path: Path) -> Pcm:
    if not (blocks := list(audio.decode(path))):
        raise InvalidInput("The file holds no audio.")
    return np.concatenate(blocks)
