"""Builds the conversation that a session asks for. Every protocol starts its calls here."""

import asyncio
import contextlib
import functools
from collections.abc import AsyncIterator, Awaitable, Callable, Sequence
from dataclasses import dataclass
from typing import Any

import aiohttp

from antiphon.control import agent_config, metrics
from antiphon.control.calls.mcp_tools import McpTools
from antiphon.control.calls.outbound import Outbound, guarded_pool
from antiphon.control.calls.rehearsal import Rehearser, Send
from antiphon.control.calls.webhooks import Webhook
from antiphon.control.services import Services
from antiphon.control.sessions import Session
from antiphon.control.settings import ApiSettings
from antiphon.conversation import Agent, Conversation, Guard, Tool, ToolRequest, Voicing, events
from antiphon.conversation.llm.interface import EmbeddedLlm, Llm, Sampling
from antiphon.conversation.llm.remote import RemoteLlm, connection_pool
from antiphon.models.catalog import Voice
from antiphon.models.text import Script

Runner = Callable[[ToolRequest], Awaitable[Any]]


@dataclass(frozen=True)
class Pools:
    """A worker's HTTP connections."""

    llm: aiohttp.ClientSession
    tools: aiohttp.ClientSession


@contextlib.asynccontextmanager
async def open_pools(settings: ApiSettings) -> AsyncIterator[Pools]:
    async with (
        connection_pool() as llm,
        guarded_pool(settings.webhook_allow_cidr, settings.webhook_ca_file) as tools,
    ):
        yield Pools(llm, tools)


def voicing_of(voice: Voice) -> Voicing:
    return Voicing(voice.spec.id, voice.name, voice.speed, functools.partial(Script, voice, live=True))


def _tool(declared: agent_config.Tool, run: Runner) -> Tool:
    return Tool(
        name=declared.function.name,
        description=declared.function.description,
        parameters=declared.function.parameters,
        run=run,
        read_only=declared.read_only,
        finish_on_success=declared.finish_on_success,
    )


class Assembly:
    """The parts of one call. A protocol chooses which of the tools to offer, and may add its own."""

    def __init__(
        self, services: Services, pools: Pools, session: Session, send: Send = lambda trace: None
    ) -> None:
        """`send` takes the traces of a playground call."""
        self._services = services
        self._pools = pools
        self._session = session
        self._config = session.config
        self._limits = services.limits
        self._outbound = Outbound(pools.tools, session.webhook_secret)
        self._rehearser = Rehearser(session.rehearsal, send) if session.rehearsal else None

    def application_tools(self, run: Runner) -> list[Tool]:
        tools = [_tool(tool, run) for tool in self._config.tools if tool.execution.type == "client"]
        return self._offer(tools, remote=False)

    def webhook_tools(self) -> list[Tool]:
        tools = [
            _tool(tool, Webhook(self._outbound, url, self._session, self._limits).run)
            for tool in self._config.tools
            if (url := tool.execution.url)
        ]
        return self._offer(tools, remote=True)

    async def mcp_tools(self, connections: contextlib.AsyncExitStack) -> list[Tool]:
        servers = [McpTools(self._outbound, s, self._session, self._limits) for s in self._config.mcp_servers]
        for server in servers:
            connections.push_async_callback(server.close)
        listed = await asyncio.gather(*(server.list() for server in servers))
        return self._offer([tool for tools in listed for tool in tools], remote=True)

    def conversation(self, tools: Sequence[Tool], emit: Callable[[events.Event], None]) -> Conversation:
        """Of tools that share a name, the first is offered. Each turn's usage is recorded as it ends."""
        config = self._config
        by_name: dict[str, Tool] = {}
        for tool in tools:
            by_name.setdefault(tool.name, tool)
        agent = Agent(
            instructions=config.instructions,
            knowledge=config.knowledge or "",
            stt_model=config.stt.id,
            stt_options=config.stt_options,
            voicing=voicing_of(config.tts.choice),
            tools=list(by_name.values()),
            guards=[
                Guard(g.phrases, g.requires_successful_tools, g.retry_instruction)
                for g in config.answer_guards
            ],
            max_rounds=config.session.max_tool_rounds,
            max_utterance_seconds=config.session.max_utterance_seconds,
            response_seconds=config.session.response_timeout_ms / 1000,
            frame_bytes=self._limits.output_frame_bytes,
        )

        def metered(event: events.Event) -> None:
            if isinstance(event, events.Ended):
                self._record(event)
                metrics.record_turn(event)
            emit(event)
            if self._rehearser:
                self._rehearser.trace(event, conversation.metrics)

        conversation = Conversation(agent, self._services.engine, self._llm(), metered)
        return conversation

    def _offer(self, tools: list[Tool], *, remote: bool) -> list[Tool]:
        return [self._rehearser.stand_in(tool, remote=remote) for tool in tools] if self._rehearser else tools

    def _llm(self) -> Llm:
        backend, wanted = self._session.llm, self._config.llm
        sampling = Sampling(backend.model, wanted.temperature, wanted.max_tokens)
        if backend.base_url is None:
            return EmbeddedLlm(self._services.engine, sampling)
        return RemoteLlm(
            self._pools.llm, backend.base_url, backend.api_key, sampling, self._limits.llm_stall_seconds
        )

    def _record(self, ended: events.Ended) -> None:
        turn = ended.metrics
        failed = isinstance(ended, events.Failed | events.NoSpeech)
        self._services.usage.add(
            self._session.project_id,
            turns=int(failed or turn.total_ms is not None),  # an abandoned recording is no turn
            input_seconds=turn.input_seconds,
            output_seconds=turn.output_seconds,
            llm_requests=turn.llm_requests,
            tool_calls=turn.tool_calls,
            failures=int(failed),
        )
