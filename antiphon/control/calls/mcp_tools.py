"""The tools of an agent's MCP server, over one connection that lasts as long as the call."""

import asyncio
import functools
import logging
import re
from typing import Any

import httpx2
import mcp
from mcp.client.streamable_http import streamable_http_client
from mcp.types import CallToolResult, TextContent

from antiphon.control.agent_config import McpServer
from antiphon.control.calls.mcp_transport import GuardedTransport
from antiphon.control.calls.outbound import Outbound
from antiphon.control.limits import Limits
from antiphon.control.sessions import Session
from antiphon.conversation import Tool, ToolRequest
from antiphon.conversation.llm.history import compact
from antiphon.errors import AntiphonError, Unavailable

log = logging.getLogger(__name__)

MESSAGE_BYTES = 1_000_000  # a list of tools can be far larger than a result may be


def _cause(error: BaseException) -> str:
    """The client's own messages quote what the server sent."""
    while isinstance(error, BaseExceptionGroup):
        error = error.exceptions[0]
    if isinstance(error, AntiphonError):
        return str(error)
    if isinstance(error, TimeoutError):
        return "The MCP server did not answer in time."
    return f"The request to the MCP server failed ({type(error).__name__})."


def _to_result(answer: CallToolResult) -> dict[str, Any]:
    text = "\n".join(block.text for block in answer.content if isinstance(block, TextContent))
    if answer.is_error:
        return {"ok": False, "error": text or "The tool failed."}
    structured = answer.structured_content
    return structured if isinstance(structured, dict) else {"ok": True, "content": text}


class McpTools:
    def __init__(self, outbound: Outbound, server: McpServer, session: Session, limits: Limits) -> None:
        self._outbound = outbound
        self._server = server
        self._session = session
        self._limits = limits
        self._client: asyncio.Future[mcp.Client | str] | None = None  # or why there is none
        self._holders: set[asyncio.Task[None]] = set()

    async def list(self) -> list[Tool]:
        """Empty if the server cannot be used: the rest of the agent still works."""
        listed: list[mcp.Tool] = []
        try:
            async with asyncio.timeout(self._limits.mcp_connect_seconds):
                client = await self._connect()
                cursor = None
                while len(listed) < self._limits.tools:
                    page = await client.list_tools(cursor=cursor)
                    listed += page.tools
                    if not (cursor := page.next_cursor):
                        break
        except Exception as error:
            log.warning(
                "Session %s lacks the tools of %s: %s", self._session.id, self._server.label, _cause(error)
            )
            return []
        fitting = [t for t in listed if len(compact(t.input_schema)) <= self._limits.tool_parameters_chars]
        return [self._to_tool(tool) for tool in fitting[: self._limits.tools]]

    async def close(self) -> None:
        self._disconnect()
        await asyncio.gather(*self._holders, return_exceptions=True)

    def _to_tool(self, tool: mcp.Tool) -> Tool:
        name = re.sub(r"[^A-Za-z0-9_]", "_", f"{self._server.label}_{tool.name}")
        return Tool(
            name=name[: self._limits.tool_name_chars],
            description=(tool.description or tool.name)[: self._limits.tool_description_chars],
            parameters=tool.input_schema,
            run=functools.partial(self._call, tool.name),
            read_only=bool(tool.annotations and tool.annotations.read_only_hint),
        )

    async def _call(self, name: str, request: ToolRequest) -> dict[str, Any]:
        call = {"id": request.id, "sessionId": self._session.id, "subject": self._session.subject}
        meta: Any = {"antiphon/call": call}
        try:
            async with asyncio.timeout(self._limits.webhook_seconds):
                client = await self._connect()
                result = _to_result(await client.call_tool(name, request.arguments, meta=meta))
        except Exception as error:
            if isinstance(error, mcp.SessionNotFoundError):
                self._disconnect()
            raise Unavailable(f"{_cause(error)} The call may have taken effect.") from None
        if len(compact(result).encode()) > self._limits.webhook_reply_bytes:
            raise Unavailable(
                f"The tool ran, but its result is over {self._limits.webhook_reply_bytes:,} bytes."
            )
        return result

    async def _connect(self) -> mcp.Client:
        if self._client is None:
            self._client = asyncio.get_running_loop().create_future()
            holder = asyncio.create_task(self._hold(self._client))
            self._holders.add(holder)
            holder.add_done_callback(self._holders.discard)
        client = await asyncio.shield(self._client)
        if isinstance(client, str):
            raise Unavailable(client)
        return client

    def _disconnect(self) -> None:
        self._client = None
        for holder in self._holders:
            holder.cancel()

    async def _hold(self, connected: asyncio.Future[mcp.Client | str]) -> None:
        """The client must be entered and left by one task, and a broken connection ends that task."""
        cause = "The connection to the MCP server was closed."
        try:
            async with httpx2.AsyncClient(transport=GuardedTransport(self._outbound, MESSAGE_BYTES)) as http:
                transport = streamable_http_client(self._server.url, http_client=http)
                # Checking results would apply the server's schemas in this process, with no time limit.
                async with mcp.Client(transport, validate_tool_results=False, cache=None) as client:
                    connected.set_result(client)
                    await asyncio.Future()
        except Exception as error:
            cause = _cause(error)
        finally:
            if not connected.done():
                connected.set_result(cause)
            if self._client is connected:
                self._client = None
