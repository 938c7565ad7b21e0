"""The messages and events of /v1/conversation, protocol 1."""

from typing import Any, TypeAlias

import msgspec
from msgspec import Struct

from antiphon.audio import SPEAK_RATE
from antiphon.control.errors import TooLarge
from antiphon.control.limits import Limits
from antiphon.conversation import events
from antiphon.conversation.llm.history import compact
from antiphon.errors import InvalidInput

NO_SPEECH = "No speech was recognised in the recording."


class Hello(Struct):
    token: str


class Start(Struct, tag="start"):
    turn: str
    context: dict[str, Any] | None = None
    voice: str | None = None
    speed: float | None = None


class Stop(Struct, tag="stop"):
    context: dict[str, Any] | None = None


class Text(Struct, tag="text"):
    text: str
    context: dict[str, Any] | None = None


class Cancel(Struct, tag="cancel"):
    pass


class ToolResult(Struct, tag="tool_result"):
    receipt: str


class Ping(Struct, tag="ping"):
    pass


Message: TypeAlias = Start | Stop | Text | Cancel | ToolResult | Ping
_messages = msgspec.json.Decoder(Message)
_hello = msgspec.json.Decoder(Hello)


def _decode(decoder: msgspec.json.Decoder[Any], text: str, limits: Limits) -> Any:
    data = text.encode()
    if len(data) > limits.message_bytes:
        raise TooLarge(f"A JSON message can have at most {limits.message_bytes:,} bytes.")
    try:
        return decoder.decode(data)
    except (msgspec.DecodeError, RecursionError) as error:
        raise InvalidInput(f"Invalid message: {error}") from None


def read_token(text: str | None, limits: Limits) -> str:
    try:
        return _decode(_hello, text or "", limits).token
    except InvalidInput:
        raise InvalidInput('The first message must be {"token": "<the ticket\'s token>"}.') from None


def read_message(text: str, limits: Limits) -> Message:
    message = _decode(_messages, text, limits)
    if isinstance(message, Start) and not 0 < len(message.turn) <= limits.turn_id_chars:
        raise InvalidInput(f"turn: must have 1 to {limits.turn_id_chars} characters.")
    if isinstance(message, Text) and not (message.text.strip() and len(message.text) <= limits.text_chars):
        raise InvalidInput(f"text: must have 1 to {limits.text_chars:,} characters, and not be blank.")
    context = getattr(message, "context", None)
    if context and len(compact(context)) > limits.context_chars:
        raise InvalidInput(f"context: can have at most {limits.context_chars:,} characters as JSON.")
    return message


def check_frame(pcm: bytes, limits: Limits) -> None:
    if len(pcm) > limits.input_frame_bytes:
        raise TooLarge(f"An audio frame can have at most {limits.input_frame_bytes:,} bytes.")
    if len(pcm) % 2:
        raise InvalidInput("An audio frame must hold whole PCM16 samples: an even number of bytes.")


def error(turn: str, message: str) -> dict[str, Any]:
    return {"type": "error", "turn": turn, "message": message}


def to_wire(event: events.Event) -> dict[str, Any] | None:
    """None for an event that this protocol does not show."""
    match event:
        case events.Audio():
            return {"type": "audio", "turn": event.turn, "pcm": event.pcm, "sampleRate": SPEAK_RATE}
        case events.Text():
            return {"type": "text", "turn": event.turn, "delta": event.delta}
        case events.Transcript():
            return {"type": "transcript", "turn": event.turn, "text": event.text, "final": event.final}
        case events.Done():
            return {"type": "done", "turn": event.turn, "metrics": metrics_of(event.metrics)}
        case events.NoSpeech():
            return error(event.turn, NO_SPEECH)
        case events.Failed():
            return error(event.turn, event.message)
    return None


def metrics_of(metrics: events.Metrics) -> dict[str, float]:
    names = ("stt_final_ms", "first_text_ms", "first_audio_ms", "total_ms")
    return {name: round(ms, 1) for name in names if (ms := getattr(metrics, name)) is not None} | {
        "audioInputSeconds": round(metrics.input_seconds, 3),
        "audioOutputSeconds": round(metrics.output_seconds, 3),
        "llmRequests": metrics.llm_requests,
        "toolCalls": metrics.tool_calls,
    }
