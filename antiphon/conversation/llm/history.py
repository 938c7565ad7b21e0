"""What was said and done, kept in a form that is a valid prompt at every moment."""

import itertools
import json
from collections import deque
from dataclasses import dataclass, field
from typing import Any, TypeAlias

Message: TypeAlias = dict[str, Any]  # in the Chat Completions format

MAX_EXCHANGES = 40
MAX_CHARACTERS = 80_000


def compact(value: Any) -> str:
    return json.dumps(value, ensure_ascii=False, separators=(",", ":"))


@dataclass
class Outcome:
    """Starts as what an interruption would leave, so a call never lacks its result."""

    result: Any = field(default_factory=lambda: {"ok": False, "error": "Interrupted before the tool ran."})


@dataclass
class ToolCall:
    id: str = ""  # the model's
    name: str = ""
    arguments: str = ""
    extra_content: Any = None  # Gemini's thought signature, which it wants back
    outcome: Outcome = field(default_factory=Outcome)  # shared between duplicates

    def request(self) -> Message:
        function = {"name": self.name, "arguments": self.arguments}
        extra = {"extra_content": self.extra_content} if self.extra_content else {}
        return {"id": self.id, "type": "function", "function": function, **extra}

    def response(self) -> Message:
        return {"role": "tool", "tool_call_id": self.id, "content": compact(self.outcome.result)}


@dataclass
class Round:
    """One answer from the LLM."""

    text: str = ""
    calls: list[ToolCall] = field(default_factory=list)
    reasoning: list[Any] = field(default_factory=list)

    def messages(self) -> list[Message]:
        text = self.text.strip()
        if not self.calls:
            return [{"role": "assistant", "content": text}] if text else []
        message = {
            "role": "assistant",
            "content": text or None,
            "tool_calls": [c.request() for c in self.calls],
        }
        if self.reasoning:
            message["reasoning_details"] = self.reasoning
        return [message, *(call.response() for call in self.calls)]


@dataclass(eq=False)
class Exchange:
    """One utterance and the reply to it."""

    utterance: str
    rounds: list[Round] = field(default_factory=list)

    def messages(self) -> list[Message]:
        reply = [message for round_ in self.rounds for message in round_.messages()]
        return [{"role": "user", "content": self.utterance}, *reply]

    def keep_text(self, characters: int) -> None:
        """Forget the reply's text past `characters`. Tool calls happened either way, so they stay."""
        for round_ in self.rounds:
            round_.text = round_.text[:characters]
            characters -= len(round_.text)


class History:
    """Finished exchanges. The oldest are dropped whole, so no tool result loses its call."""

    def __init__(self) -> None:
        self._exchanges: deque[tuple[list[Message], int]] = deque()
        self._characters = 0

    def add(self, exchange: Exchange) -> None:
        messages = exchange.messages()
        size = len(compact(messages))
        self._exchanges.append((messages, size))
        self._characters += size
        self.keep_last(MAX_EXCHANGES)
        while self._characters > MAX_CHARACTERS and len(self) > 1:
            self.keep_last(len(self) - 1)

    def __len__(self) -> int:
        return len(self._exchanges)

    def keep_last(self, count: int) -> None:
        while len(self) > count:
            self._characters -= self._exchanges.popleft()[1]

    def messages(self, count: int) -> list[Message]:
        """Those of the last `count` exchanges."""
        recent = itertools.islice(self._exchanges, len(self) - count, None)
        return [message for messages, _ in recent for message in messages]
