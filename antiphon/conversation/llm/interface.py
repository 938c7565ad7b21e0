"""What a conversation needs from a language model, and the one that runs in the engine."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, ClassVar, Protocol

from antiphon.conversation.llm.history import Message, ToolCall
from antiphon.conversation.tools.interface import Tool
from antiphon.engine.ipc.client import EngineClient
from antiphon.errors import Unavailable


class PromptTooLong(Unavailable):
    """Raised before any text. A shorter prompt may succeed."""


@dataclass(frozen=True)
class Sampling:
    model: str
    temperature: float
    max_tokens: int


@dataclass
class Completion:
    """What an answer holds besides its text."""

    calls: list[ToolCall] = field(default_factory=list)
    reasoning: list[Any] = field(default_factory=list)


class TextSink(Protocol):
    def write(self, delta: str) -> None: ...

    def close(self) -> None:
        """The text is whole, though the answer may have more to come."""


class LlmClient(Protocol):
    calls_tools: ClassVar[bool]

    async def complete(
        self, messages: list[Message], tools: Sequence[Tool], may_call: bool, text: TextSink
    ) -> Completion:
        """Stream one answer into `text` and close it, or raise an AntiphonError."""


@dataclass(frozen=True)
class EmbeddedLlm:
    """The engine's own chat model."""

    calls_tools: ClassVar[bool] = False

    engine: EngineClient
    sampling: Sampling

    async def complete(
        self, messages: list[Message], tools: Sequence[Tool], may_call: bool, text: TextSink
    ) -> Completion:
        sampling = self.sampling
        with self.engine.chat(sampling.model, messages, sampling.max_tokens, sampling.temperature) as deltas:
            async for delta in deltas:
                text.write(delta.text)
        text.close()
        return Completion()
