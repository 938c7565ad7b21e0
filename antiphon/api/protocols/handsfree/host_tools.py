"""Tools that a page declares in its socket's URL, and answers over the socket."""

import asyncio
import base64
import re
from typing import Any

import msgspec
from msgspec import Struct

from antiphon.control.agent_config import RESERVED_TOOL_NAME, AgentConfig
from antiphon.control.limits import Limits
from antiphon.conversation import Tool, ToolRequest
from antiphon.conversation.llm.history import compact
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


class HostTools:
    def __init__(self, limits: Limits) -> None:
        self._limits = limits
        self._results: dict[str, asyncio.Future[Any]] = {}

    def offer(self, declared: Declaration) -> Tool:
        description = declared.description or declared.name
        return Tool(
            name=declared.name, description=description, parameters=declared.parameters, run=self._run
        )

    def answer(self, call_id: str, result: Any) -> None:
        if (waiting := self._results.get(call_id)) and not waiting.done():
            fits = len(compact(result)) <= self._limits.host_tool_result_chars
            waiting.set_result(result if fits else _failure("result_too_large"))

    async def _run(self, request: ToolRequest) -> Any:
        """The page has just been told of the call, as it is of every tool's."""
        waiting = self._results[request.id] = asyncio.get_running_loop().create_future()
        try:
            async with asyncio.timeout(self._limits.host_tool_seconds):
                return await waiting
        except TimeoutError:
            return _failure("timeout")
        finally:
            del self._results[request.id]


def _failure(error: str) -> dict[str, Any]:
    return {"success": False, "error": error}
