"""The playground's tickets and its hands-free socket, and speech for the listening room."""

import asyncio
import contextlib
from typing import Annotated

from fastapi import APIRouter, Request, Response, WebSocket

from antiphon.api.console.agents import Version
from antiphon.api.console.viewers import ConsoleCaller, Member, signed_in
from antiphon.api.protocols.channel import REFUSED, Channel, closing_for
from antiphon.api.protocols.handsfree import frames
from antiphon.api.protocols.handsfree.frame_call import FrameCall
from antiphon.api.protocols.handsfree.visit import ENDINGS
from antiphon.api.rest.inputs import Id, Worker, body
from antiphon.api.rest.speech import create_speech
from antiphon.api.state import services_of
from antiphon.control import agents, sessions
from antiphon.control.access import allowed_models
from antiphon.control.agent_config import AgentConfig, Tts
from antiphon.control.errors import Forbidden, Unauthorized
from antiphon.control.public_links import Share
from antiphon.control.services import Services
from antiphon.control.shapes import Ok, parse
from antiphon.control.speech import SpeechRequest
from antiphon.control.store import agents as versions
from antiphon.control.store import drafts
from antiphon.errors import AntiphonError

QUICK_INSTRUCTIONS = "You are a friendly voice assistant. Answer in one to three short sentences."


class Trial(sessions.Rehearsal):
    """With no agent, it is a quick voice comparison."""

    agent: agents.AgentId | None = None
    version: Version | None = None
    draft: bool = False
    tts: Tts | None = None  # in place of the agent's


router = APIRouter()


@router.post("/projects/{project}/playground")
async def ticket(services: Worker, caller: Member, trial: Annotated[Trial, body(Trial)]) -> sessions.Ticket:
    if caller.project.disabled:
        raise Forbidden("This project is disabled.")
    limits = services.limits
    config = await _config(services, caller, trial)
    config.tts = trial.tts or config.tts
    session = config.session
    session.max_seconds = min(session.max_seconds, limits.playground_seconds)
    session.max_utterance_seconds = min(session.max_utterance_seconds, limits.playground_utterance_seconds)
    wanted = sessions.NewSession(subject=_subject(caller), origin=services.settings.origin, config=config)
    rehearsal = sessions.Rehearsal.model_construct(mocks=trial.mocks, real_webhooks=trial.real_webhooks)
    return await sessions.create(services, caller, wanted, rehearsal)


@router.delete("/projects/{project}/playground/{id}")
async def end(services: Worker, caller: Member, id: Id) -> Ok:
    await sessions.end(services, caller, id, _subject(caller))
    return Ok()


@router.post("/projects/{project}/speech")
async def speak(
    services: Worker, caller: Member, request: Annotated[SpeechRequest, body(SpeechRequest)], http: Request
) -> Response:
    return await create_speech(services, caller, request, http)


@router.websocket("/hands-free")
async def hands_free(socket: WebSocket) -> None:
    """The frame protocol, with a playground ticket as the variable `ticket` in place of a slug."""
    try:
        await signed_in(socket)
    except AntiphonError:
        return await socket.close(REFUSED)
    await socket.accept()
    channel = Channel(socket, services_of(socket).limits.output_queue_bytes)
    async with contextlib.AsyncExitStack() as connections:
        try:
            await _call(socket, channel, connections)
        except Exception as error:
            code, reason = closing_for(error)
            frames.Ending(frames.error(reason), code, reason).end(channel)
        finally:
            await channel.finish()
    return None


async def _call(socket: WebSocket, channel: Channel, connections: contextlib.AsyncExitStack) -> None:
    services = services_of(socket)
    reader = frames.Reader(socket, services.limits)
    try:
        async with asyncio.timeout(
            services.limits.ticket_seconds
        ):  # the browser may be asking for the microphone
            if not isinstance(await anext(reader, None), frames.TalkStart):
                return
    except TimeoutError:
        raise Unauthorized("The call did not start in time.") from None
    session = await sessions.redeem(
        services, reader.variables.pop("ticket", ""), socket.headers.get("origin")
    )
    config = session.config
    every_tool = [tool.function.name for tool in config.tools] + [
        server.label for server in config.mcp_servers
    ]
    async with services.calls.hold(session.id) as ended:
        share = Share(agent="playground", version=None, tools=every_tool, show_tool_results=False)
        call = FrameCall(socket, share, session, channel)
        await channel.run(call.run(reader, connections), ended)
    if ended.done():
        ENDINGS[ended.result()].end(channel)


async def _config(services: Services, caller: ConsoleCaller, trial: Trial) -> AgentConfig:
    if trial.agent is None:
        allowed = allowed_models(services, caller.project)
        quick = {"instructions": QUICK_INSTRUCTIONS, "llm": {"model": allowed[0]} if allowed else {}}
        return parse(AgentConfig, quick, services.limits)
    agent = drafts.Agent(caller.project.id, trial.agent)
    if trial.draft:  # its defaults are still to be filled in
        return parse(AgentConfig, (await services.store.read(drafts.get, agent)).config, services.limits)
    return AgentConfig.model_validate((await services.store.read(versions.get, *agent, trial.version)).config)


def _subject(caller: ConsoleCaller) -> str:
    return f"console:{caller.sign_in_id}"
