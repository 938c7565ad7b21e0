"""Checks and runs the tool calls of one turn."""

import asyncio
import re
import uuid
from collections.abc import Callable, Sequence
from typing import Any

import msgspec

from antiphon.conversation import events
from antiphon.conversation.llm.history import Outcome, ToolCall
from antiphon.conversation.tools.interface import Tool, ToolRequest
from antiphon.conversation.tools.schema import find_problem
from antiphon.errors import AntiphonError

_UNKNOWN = "Interrupted while the tool ran. It may or may not have taken effect: check before repeating it."
_FALSY = (None, False, "")  # as in JavaScript, where {} and [] are true


def succeeded(result: Any) -> bool:
    if isinstance(result, dict):
        return result.get("ok") is not False and result.get("error") in _FALSY
    return result not in _FALSY


def _failure(error: str) -> dict[str, Any]:
    return {"ok": False, "error": error}


class ToolRunner:
    def __init__(
        self,
        tools: Sequence[Tool],
        turn: str,
        emit: Callable[[events.Event], None],
        may_run: asyncio.Event | None,
    ) -> None:
        """No tool starts until `may_run` is set."""
        self.successes: set[str] = set()  # names of tools
        self._tools = {tool.name: tool for tool in tools}
        self._turn = turn
        self._emit = emit
        self._may_run = may_run
        self._mutations: dict[tuple[str, bytes], Outcome] = {}

    def may_finish(self, calls: Sequence[ToolCall]) -> bool:
        """Whether these calls could end the turn without another round."""
        tool = self._tools.get(calls[0].name)
        return len(calls) == 1 and tool is not None and tool.finish_on_success

    def spoken_response(self, calls: Sequence[ToolCall]) -> str | None:
        result = calls[0].outcome.result
        if not (self.may_finish(calls) and isinstance(result, dict) and succeeded(result)):
            return None
        text = result.get("spokenResponse")
        return text if isinstance(text, str) and text.strip() else None

    async def run(self, calls: Sequence[ToolCall]) -> None:
        """Run the calls side by side. Each result is in its call's outcome from the moment it is known."""
        admitted = [(call, arguments) for call in calls if (arguments := self._admit(call)) is not None]
        async with asyncio.TaskGroup() as group:
            for call, arguments in admitted:
                tool = self._tools[call.name]
                # One check at a time, so that a turn with many calls cannot fill the checkers' queue.
                if problem := await find_problem(tool.parameters, arguments):
                    call.outcome.set(_failure(f"Invalid arguments, so nothing was run: {problem}"))
                else:
                    group.create_task(self._run(tool, arguments, call.outcome))

    def _admit(self, call: ToolCall) -> dict[str, Any] | None:
        """The arguments, if the call is to go ahead."""
        tool = self._tools.get(call.name)
        if tool is None:
            # Providers refuse a history that holds a name outside their pattern.
            call.name = re.sub(r"[^A-Za-z0-9_-]", "_", call.name)[:64] or "unnamed"
        try:
            arguments = msgspec.json.decode(call.arguments, type=dict[str, Any])
        except (msgspec.DecodeError, RecursionError):
            call.arguments = "{}"  # providers refuse a history that holds broken JSON
            call.outcome.set(_failure("The arguments were not a whole JSON object. Nothing was run."))
            return None
        if tool is None:
            call.outcome.set(_failure(f"No such tool. There are: {', '.join(self._tools) or 'none'}."))
            return None
        if not tool.read_only:
            key = (tool.name, msgspec.json.encode(arguments, order="sorted"))
            if self._mutations.setdefault(key, call.outcome) is not call.outcome:
                call.outcome = self._mutations[key]
                return None
        return arguments

    async def _run(self, tool: Tool, arguments: dict[str, Any], outcome: Outcome) -> None:
        if self._may_run:
            await self._may_run.wait()
        request = ToolRequest(str(uuid.uuid4()), self._turn, tool.name, tool.kind, arguments)
        outcome.set(_failure(_UNKNOWN))
        self._emit(events.ToolStarted(self._turn, request))
        try:
            outcome.set(await tool.run(request))
        except AntiphonError as error:
            outcome.set(_failure(str(error)))
        success = succeeded(outcome.result)
        if success:
            self.successes.add(tool.name)
        self._emit(events.ToolFinished(self._turn, request, outcome.result, success))
