"""What answers a call: instructions, models, tools and guards."""

from collections.abc import Sequence
from dataclasses import dataclass

from antiphon.conversation.llm.interface import LlmClient
from antiphon.conversation.tools.interface import Tool
from antiphon.engine.transcripts import DEFAULT_OPTIONS, SttOptions
from antiphon.models.catalog import Voice


@dataclass(frozen=True)
class Guard:
    """Keeps the agent from using one of `phrases` until one of `tools` has succeeded in the turn."""

    phrases: Sequence[str]
    tools: Sequence[str]
    retry_instruction: str

    def matches(self, text: str) -> bool:
        folded = text.casefold()
        return any(phrase.casefold() in folded for phrase in self.phrases)


@dataclass(frozen=True, kw_only=True)
class Agent:
    instructions: str
    llm: LlmClient
    stt_model: str
    stt_options: SttOptions = DEFAULT_OPTIONS
    voice: Voice
    knowledge: str = ""
    tools: Sequence[Tool] = ()
    guards: Sequence[Guard] = ()
    max_rounds: int = 5  # LLM requests in a turn
    max_utterance_seconds: float = 60
    response_seconds: float = 60  # not counting the time that the reply takes to play
