"""What a protocol tells a call."""

from collections.abc import Mapping, Sequence
from typing import Any, Literal, TypeAlias

from msgspec import Struct

from antiphon.conversation.agent import Agent
from antiphon.conversation.llm.history import Exchange

# Who says where the caller's turns begin and end: the client, or the server's turn detection.
TurnMode: TypeAlias = Literal["manual", "auto"]


class Audio(Struct, gc=False):
    data: bytes  # the microphone, in the transport's input format and cut anywhere


class Start(Struct):
    """Interrupt any reply and begin a recording. For manual turns only."""

    turn: str
    context: dict[str, Any] | None = None  # untrusted data for the LLM, in place of the call's
    voice: str | None = None  # of the agent's voice model, for this turn
    speed: float | None = None


class Commit(Struct):
    """End the recording and reply to it."""

    context: dict[str, Any] | None = None  # in place of that of Start


class Text(Struct):
    """Interrupt any reply and take a typed turn."""

    text: str
    context: dict[str, Any] | None = None


class Digit(Struct):
    """A telephone key. A run of them becomes one typed turn."""

    key: str


class Cancel(Struct):
    """Stop the recording or the reply, and withdraw its tool calls."""


class Played(Struct):
    """How much of a turn's audio the client has played. Without these, the call estimates it."""

    turn: str
    seconds: float
    stopped: bool = False  # it will play no more, so the history keeps no more


class ToolResult(Struct):
    id: str  # of the ToolRequest
    result: Any


class Update(Struct):
    """Change what is given, from the next turn on. The history cannot change during a turn."""

    agent: Agent | None = None
    turn_mode: TurnMode | None = None
    history: Sequence[Exchange] | None = None
    context: Mapping[str, Any] | None = None  # for turns that bring none of their own


class Ping(Struct):
    pass


Command: TypeAlias = Audio | Start | Commit | Text | Digit | Cancel | Played | ToolResult | Update | Ping
