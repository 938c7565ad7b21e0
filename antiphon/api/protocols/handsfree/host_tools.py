"""Tools that a page declares in its socket's URL, and answers over the socket."""

import asyncio
import base64
import re
from typing import Any

import msgspec
from msgspec import Struct

from antiphon.control.configs.agent_config import RESERVED_TOOL_NAME, AgentConfig
from antiphon.control.limits import Limits
from antiphon.conversation.call import Call
from antiphon.conversation.llm.history import compact
from antiphon.conversation.tools.interface import Tool, ToolRequest
from antiphon.conversation.tools.schema import check_schema
from antiphon.errors import InvalidInput

_NAME = re.compile(r"[A-Za-z][A-Za-z0-9_]{0,63}")
_RESERVED_PREFIXES = ("web_", "x_", "file_search", "collections_search")


class Declaration(Struct):
    name: str
    parameters: dict[str, Any]
    description: str = ""


def declarations(query: str, config: AgentConfig, limits: Limits) -> list[Declaration]:
    """Those that are within every limit. Blocks while their schemas are checked."""
    # A page must not stand in for one of the agent's own tools, offered or not: guards trust those.
    labels = [server.label for server in config.mcp_servers]
    taken = {RESERVED_TOOL_NAME, *labels, *(tool.function.name for tool in config.tools)}
    reserved = (*_RESERVED_PREFIXES, *(f"{label}_" for label in labels))
    kept: list[Declaration] = []
    for entry in _entries(query, limits):
        try:
            tool = msgspec.json.decode(entry, type=Declaration)
            if (
                len(kept) < limits.host_tools
                and _NAME.fullmatch(tool.name)
                and tool.name not in taken
                and not tool.name.startswith(reserved)
                and len(tool.description) <= limits.host_tool_description_chars
                and tool.parameters.get("type") == "object"
                and len(compact(msgspec.to_builtins([*kept, tool]))) <= limits.host_tools_chars
            ):
                taken.add(tool.name)
                check_schema(tool.parameters)
                kept.append(tool)
        except (msgspec.DecodeError, RecursionError, UnicodeError, InvalidInput):
            continue
    return kept


def _entries(query: str, limits: Limits) -> list[msgspec.Raw]:
    if len(query) > limits.host_tools_query_chars:
        return []
    try:
        return msgspec.json.decode(base64.urlsafe_b64decode(f"{query}=="), type=list[msgspec.Raw])
    except (ValueError, RecursionError):
        return []


def offer(declared: Declaration, call: Call, limits: Limits) -> Tool:
    async def run(request: ToolRequest) -> Any:
        # The page has just been sent a function_call, as it is for every tool.
        with call.client_results.expect(request.id) as waiting:
            try:
                async with asyncio.timeout(limits.host_tool_seconds):
                    result = await waiting
            except TimeoutError:
                return _failure("timeout")
        return (
            result if len(compact(result)) <= limits.host_tool_result_chars else _failure("result_too_large")
        )

    description = declared.description or declared.name
    return Tool(
        name=declared.name, kind="host", description=description, parameters=declared.parameters, run=run
    )


def _failure(error: str) -> dict[str, Any]:
    return {"success": False, "error": error}
