"""What a protocol hands to a conversation: instructions, tools, guards and a voice."""

from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass
from typing import Any, Protocol

from antiphon.engine.transcripts import DEFAULT_OPTIONS, SttOptions


@dataclass(frozen=True)
class ToolRequest:
    id: str  # ours, since models reuse theirs: unique enough to be an idempotency key
    turn: str
    name: str
    arguments: dict[str, Any]  # they fit the tool's schema


@dataclass(frozen=True, kw_only=True)
class Tool:
    name: str
    description: str
    parameters: dict[str, Any]
    # Returns the JSON result. The message of an AntiphonError goes to the LLM as a failed result.
    run: Callable[[ToolRequest], Awaitable[Any]]
    read_only: bool = False
    finish_on_success: bool = False


@dataclass(frozen=True)
class Guard:
    """Keeps the agent from using one of `phrases` until one of `tools` has succeeded in the turn."""

    phrases: Sequence[str]
    tools: Sequence[str]
    retry_instruction: str

    def matches(self, text: str) -> bool:
        folded = text.casefold()
        return any(phrase.casefold() in folded for phrase in self.phrases)


class Piece(Protocol):
    @property
    def text(self) -> str: ...
    @property
    def phonemes(self) -> str: ...
    @property
    def pause(self) -> float: ...


class Script(Protocol):
    """The text front end: cuts arriving text into pieces that a voice model can say."""

    def feed(self, delta: str) -> Sequence[Piece]: ...
    def finish(self) -> Sequence[Piece]: ...


@dataclass(frozen=True)
class Voicing:
    model: str
    voice: str
    speed: float
    new_script: Callable[[], Script]


@dataclass(frozen=True, kw_only=True)
class Agent:
    instructions: str
    stt_model: str
    stt_options: SttOptions = DEFAULT_OPTIONS
    voicing: Voicing
    knowledge: str = ""
    tools: Sequence[Tool] = ()
    guards: Sequence[Guard] = ()
    max_rounds: int = 5  # LLM requests in a turn
    max_utterance_seconds: float = 60
    response_seconds: float = 60  # not counting the time that the reply takes to play
    frame_bytes: int = 12_000  # the most audio in one event
