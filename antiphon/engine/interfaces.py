"""What the engine needs from each kind of model. A model is warm by the time its loader returns."""

from collections.abc import Generator, Iterable, Sequence
from dataclasses import dataclass, field
from typing import Any, Protocol, TypeAlias, cast

import numpy as np
from numpy.typing import NDArray

from antiphon.engine.kinds import Kind
from antiphon.engine.scheduling.stages import Step, Work
from antiphon.engine.transcripts import SttOptions, Word

Pcm: TypeAlias = NDArray[np.int16]
Samples: TypeAlias = NDArray[np.float32]  # -1 to 1
# The second of a piece's audio at which each character of its phonemes begins, then that at which they end.
Onsets: TypeAlias = NDArray[np.float32]
Speaking: TypeAlias = Generator[Step | Pcm, Any, Onsets | None]

VAD_WINDOW = 512  # samples at LISTEN_RATE: 32 ms
WINDOW_BYTES = 2 * VAD_WINDOW
STEP_WINDOWS = 64  # a file is scored in steps of this many, so that live callers get in between
SHORT_STEP_WINDOWS = 13  # the most from one caller in a step that many share
TURN_SAMPLES = 128_000  # all that an end-of-turn model listens to: 8 s


class Synthesiser(Protocol):
    device: str

    def speak(self, phonemes: str, voice: str, speed: float) -> Speaking:
        """Yield the steps for one piece of text, and its untrimmed audio at SPEAK_RATE as it is made.

        A model that plans durations returns them as onsets.
        """


class Recognition(Protocol):
    """One segment of one caller's speech."""

    def transcribe(self, samples: Pcm, final: bool) -> Work[list[Word] | str]:
        """The words in `samples`, which is the segment so far at LISTEN_RATE, timed from its start.

        A recogniser that has no times gives only the text, and they are estimated elsewhere.

        The audio only grows. An incremental recogniser's calls never overlap, can be abandoned only before
        their first step has run, and end with at most one final. Any other's can be abandoned at any
        step, and the next call may begin while that step is still in flight.
        """

    def close(self) -> None:
        """Free the segment's state. No step of an incremental recogniser is in flight."""


class Recogniser(Protocol):
    device: str
    incremental: bool  # keeps its work between calls, so that partials bring the final nearer
    max_seconds: float  # longer speech is cut into segments at pauses

    def open(self, options: SttOptions) -> Recognition:
        """Begin a segment, or raise Overloaded."""


class VoiceDetector(Protocol):
    """It keeps nothing for a caller. Each step is given their state, and returns their next."""

    initial_state: bytes
    max_windows: int  # in one step, where each caller counts as at least two

    def score(
        self, parts: Sequence[bytes], states: Sequence[bytes]
    ) -> Work[tuple[Iterable[list[float]], Iterable[bytes]]]:
        """For each caller, the probability of speech in each window of their part, and their next state.

        A part is PCM16 of 1 to STEP_WINDOWS windows. Only its first few windows may be scored, and the
        others then begin that caller's next part.
        """


class TurnModel(Protocol):
    device: str

    def judge(self, samples: Samples) -> Work[float]:
        """The probability that the speaker has finished. `samples` is their turn so far, up to a pause."""


class ChatModel(Protocol):
    device: str

    def reply(
        self, messages: Sequence[dict[str, str]], max_tokens: int, temperature: float
    ) -> Generator[str, None, bool]:
        """Text deltas, then whether `max_tokens` or the end of the context cut them off.

        It runs on a thread of its own, beside other replies, and is closed to cancel it.
        """


Model: TypeAlias = Recogniser | Synthesiser | ChatModel | TurnModel


@dataclass
class Models:
    """The loaded models by catalog id. The first of each kind is the default."""

    stt: dict[str, Recogniser] = field(default_factory=dict)
    tts: dict[str, Synthesiser] = field(default_factory=dict)
    llm: dict[str, ChatModel] = field(default_factory=dict)
    turn: dict[str, TurnModel] = field(default_factory=dict)
    vad: VoiceDetector | None = None

    def of(self, kind: Kind) -> dict[str, Model]:
        """The field of that name, for code that treats all kinds alike."""
        return cast(dict[str, Model], getattr(self, kind))
