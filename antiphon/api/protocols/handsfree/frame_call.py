"""Maps one live hands-free socket onto a conversation."""

import asyncio
import contextlib
import dataclasses
import functools
import time
from datetime import UTC, datetime
from typing import Any

from starlette.websockets import WebSocket

from antiphon.api.protocols.channel import Channel
from antiphon.api.protocols.handsfree import frames, host_tools
from antiphon.api.protocols.handsfree.page_actions import PAGE_ACTIONS
from antiphon.api.state import services_of
from antiphon.audio import SPEAK_RATE
from antiphon.control.calls.assembly import Assembly
from antiphon.control.public_links import Share
from antiphon.control.sessions import Session
from antiphon.conversation import Tool, ToolRequest, events
from antiphon.conversation.hands_free import HandsFree, Heard, Interrupted

HANG_UP = "end_call"


class FrameCall:
    _hands_free: HandsFree

    def __init__(self, socket: WebSocket, door: Share, session: Session, channel: Channel) -> None:
        self._socket, self._door, self._session, self._channel = socket, door, session, channel
        self._services = services = services_of(socket)
        self._host_tools = host_tools.HostTools(services.limits)
        self._kinds: dict[str, str] = {}  # by the name of each tool
        self._shown = ""  # of the visitor's open line
        self._last_turn = ""  # in which the agent asked to hang up
        self._hanging_up: asyncio.TimerHandle | None = None
        # An MCP server none of whose tools visitors may use is not even connected to.
        config = session.config
        servers = [
            s for s in config.mcp_servers if any(f"{n}_".startswith(f"{s.label}_") for n in door.tools)
        ]
        offered = dataclasses.replace(session, config=config.model_copy(update={"mcp_servers": servers}))
        self._assembly = Assembly(services, socket.app.state.pools, offered, channel.send)

    async def run(self, reader: frames.Reader, connections: contextlib.AsyncExitStack) -> None:
        """Until the visitor leaves or this is cancelled."""
        config = self._session.config
        converse = functools.partial(self._assembly.conversation, await self._tools(connections))
        self._hands_free = hands_free = HandsFree(
            self._services.engine,
            converse,
            self._forward,
            config.stt.id,
            config.stt_options,
            config.session.max_utterance_seconds,
        )
        hands_free.context = reader.variables
        self._channel.send({"type": "session.ready", "agent": self._door.agent, "sampleRate": SPEAK_RATE})
        work = (self._read(reader), hands_free.run(), self._watch_clock())
        tasks = [asyncio.create_task(each) for each in work]
        try:
            done, _ = await asyncio.wait(tasks, return_when=asyncio.FIRST_COMPLETED)
            await asyncio.gather(*done)
        finally:
            for task in tasks:
                task.cancel()
            hands_free.close()
            self._stay()

    async def _tools(self, connections: contextlib.AsyncExitStack) -> list[Tool]:
        if self._session.llm.base_url is None:  # the embedded model calls none
            return []
        config, listed, query = self._session.config, self._door.tools, self._socket.query_params
        whole = tuple(f"{server.label}_" for server in config.mcp_servers if server.label in listed)
        declared = []
        if encoded := query.get("host_tools"):
            declared = await asyncio.to_thread(
                host_tools.declarations, encoded, config, self._services.limits
            )
        hang_up = Tool(
            name=HANG_UP,
            description="Hang up after this reply, when the visitor says goodbye or asks you to.",
            parameters={"type": "object", "properties": {}},
            run=self._hang_up,
        )
        mcp_tools = await self._assembly.mcp_tools(connections)
        by_kind = {
            "webhook": [tool for tool in self._assembly.webhook_tools() if tool.name in listed],
            "mcp": [tool for tool in mcp_tools if tool.name in listed or tool.name.startswith(whole)],
            "built-in": [hang_up, *(() if query.get("page_actions") == "0" else PAGE_ACTIONS)],
            "host": [self._host_tools.offer(each) for each in declared],
        }
        self._kinds = {tool.name: kind for kind in reversed(by_kind) for tool in by_kind[kind]}
        return [tool for tools in by_kind.values() for tool in tools]

    async def _read(self, reader: frames.Reader) -> None:
        async for frame in reader:
            if isinstance(frame, frames.Audio):
                self._hands_free.hear(frame.audio)
            elif isinstance(frame, frames.HostToolResult):
                self._host_tools.answer(frame.call_id, frame.result)

    async def _watch_clock(self) -> None:
        seconds = self._session.config.session.max_seconds
        expires_at = time.monotonic() + seconds
        while (now := time.monotonic()) < expires_at:
            silent_at = self._hands_free.busy_until + self._services.limits.silence_seconds
            if now >= silent_at:
                return frames.session_end("silence_timeout").end(self._channel)
            await asyncio.sleep(min(silent_at, expires_at) - now)
        return frames.session_end("time_limit", duration=seconds).end(self._channel)

    async def _hang_up(self, request: ToolRequest) -> dict[str, Any]:
        self._last_turn = request.turn
        return {"success": True, "note": "The call ends after this reply. Say goodbye, unless you have."}

    def _stay(self) -> None:
        self._last_turn = ""
        if self._hanging_up:
            self._hanging_up.cancel()

    def _forward(self, event: events.Event) -> None:
        match event:
            case events.Audio():
                self._channel.send({"type": "audio", "audio": event.pcm})
            case events.Text():
                self._send("transcript", role="assistant", delta=event.delta)
            case events.Transcript(final=False):
                # A delta cannot be taken back, so a revised transcript waits for its finished line.
                if event.text.startswith(self._shown) and (delta := event.text.removeprefix(self._shown)):
                    self._shown = event.text
                    self._send("transcript", role="user", delta=delta)
            case events.Transcript():
                self._shown = ""
                self._send("transcript", role="user", text=event.text)
                self._send("transcript_flush", role="user")
            case events.ToolStarted(request=request):
                self._send("function_call", **self._describe(request), arguments=request.arguments)
            case events.ToolFinished():
                self._report(event)
            case events.Ended():
                self._end_reply(event)
            case Interrupted():
                self._stay()
                self._channel.send({"type": "interrupt", "message": "The visitor is speaking."})
            case Heard():
                self._services.usage.add(self._session.project_id, input_seconds=event.seconds)

    def _describe(self, request: ToolRequest) -> dict[str, str]:
        kind = self._kinds[request.name]
        tagged = {"tool_kind": kind, "call_id": request.id} if kind in ("host", "mcp") else {}
        return {"function": request.name, **tagged}

    def _report(self, event: events.ToolFinished) -> None:
        kind, result, success = self._kinds[event.request.name], event.result, event.success
        if kind == "host":  # where a handler that returns nothing has succeeded
            success = not isinstance(result, dict) or (success and result.get("success") is not False)
        shown = {"result": result} if kind in ("host", "built-in") or self._door.show_tool_results else {}
        self._send("function_result", **self._describe(event.request), **shown, success=success)

    def _end_reply(self, event: events.Ended) -> None:
        self._send("transcript_flush", role="assistant")
        if event.turn == self._last_turn:
            ending = frames.session_end("ai_requested")
            playing = self._hands_free.busy_until - time.monotonic()
            self._hanging_up = asyncio.get_running_loop().call_later(playing, ending.end, self._channel)
        elif isinstance(event, events.Failed):
            self._channel.send(frames.error(event.message, code="turn_failed"))

    def _send(self, kind: str, **fields: Any) -> None:
        timestamp = datetime.now(UTC).isoformat(timespec="milliseconds")
        self._channel.send({"type": kind, **fields, "timestamp": timestamp})
