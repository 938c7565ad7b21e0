"""Converse's messages to and from those of the conversation socket."""

from typing import Any

from google.protobuf.json_format import ParseDict
from pydantic_core import from_json

from antiphon.api.protocols.grpc.messages import pb
from antiphon.control.shapes import serialize
from antiphon.errors import InvalidInput


def read_json(message: Any, field: str) -> Any:
    try:
        return from_json(getattr(message, field), allow_inf_nan=False)
    except ValueError as error:
        raise InvalidInput(f"{field}: is not valid JSON: {error}.") from None


def fields_of(message: Any) -> dict[str, Any]:
    """Those that are set, with each `NAME_json` parsed into `NAME`."""
    return {
        field.name.removesuffix("_json"): read_json(message, field.name)
        if field.name.endswith("_json")
        else value
        for field, value in message.ListFields()
    }


def text_of(request: Any) -> str:
    kind = request.WhichOneof("kind")
    try:
        return serialize({"type": kind, **fields_of(getattr(request, kind))})
    except ValueError:
        raise InvalidInput(f"{kind}: its numbers must be finite.") from None


def event_of(message: dict[str, Any]) -> Any:
    content: dict[str, Any]
    match kind := message["type"]:
        case "audio":
            content = {"audio": {"pcm": bytes(message["pcm"])}}
        case "text":
            content = {"text": message["delta"]}
        case "transcript":
            content = {"transcript": {"text": message["text"], "final": message["final"]}}
        case "ready":
            content = {
                "ready": {"session_id": message["sessionId"], "expires_in_seconds": message["expiresIn"]}
            }
        case "tool":
            call = {
                "id": message["id"],
                "name": message["name"],
                "arguments_json": serialize(message["args"]),
            }
            content = {"tool_call": call}
        case "done":
            content = {
                "done": ParseDict(message["metrics"], pb.ConverseEvent.Done(), ignore_unknown_fields=True)
            }
        case "error":
            content = {"error": {"message": message["message"]}}
        case _:
            content = {kind: {}}
    return pb.ConverseEvent(turn=message["turn"], **content)
