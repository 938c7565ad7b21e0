"""What a conversation tells its protocol. Each turn ends with exactly one Ended, and nothing follows it."""

from typing import Any

from msgspec import Struct

from antiphon.conversation.agent import ToolRequest


class Metrics(Struct):
    # Milliseconds from the submission of the turn; None for a step that was not reached.
    stt_final_ms: float | None = None
    first_text_ms: float | None = None
    first_audio_ms: float | None = None
    total_ms: float | None = None
    input_seconds: float = 0.0
    output_seconds: float = 0.0
    llm_requests: int = 0
    tool_calls: int = 0


class Event(Struct, gc=False):
    turn: str


class Transcript(Event):
    text: str
    final: bool


class Text(Event):
    delta: str


class Audio(Event):
    pcm: memoryview  # PCM16 at SPEAK_RATE, in whole samples


class ToolStarted(Event):
    request: ToolRequest


class ToolFinished(Event):
    request: ToolRequest
    result: Any
    success: bool


class Ended(Event):
    metrics: Metrics


class Done(Ended):
    """All of the reply has been sent. Some of it may still be playing."""


class Cancelled(Ended):
    pass


class NoSpeech(Ended):
    """The recording held no words, so the LLM was not asked."""


class Failed(Ended):
    message: str  # fit to show to the caller
