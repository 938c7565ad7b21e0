"""Tools that the client's own backend runs: a proof goes out on the socket, and a receipt comes back."""

import asyncio
import contextlib
from collections.abc import Callable
from typing import Any

from antiphon.control import tool_calls
from antiphon.control.services import Services
from antiphon.conversation import ToolRequest
from antiphon.errors import InvalidInput, Unavailable


class ApplicationTools:
    def __init__(
        self, services: Services, session_id: str, deliver: Callable[[ToolRequest, str], None]
    ) -> None:
        self._services = services
        self._session_id = session_id
        self._deliver = deliver
        self._results: dict[str, asyncio.Future[Any]] = {}
        self._none_pending = asyncio.Event()
        self._none_pending.set()

    async def run(self, request: ToolRequest) -> Any:
        seconds = self._services.limits.tool_call_seconds
        result = self._results[request.id] = asyncio.get_running_loop().create_future()
        self._none_pending.clear()
        try:
            async with asyncio.timeout(seconds):
                call = (request.id, request.name, request.arguments)
                self._deliver(request, await tool_calls.open_call(self._services, self._session_id, *call))
                return await result
        except TimeoutError:
            raise Unavailable(
                f"The tool did not answer in {seconds:g} s. It may have taken effect."
            ) from None
        except asyncio.CancelledError:
            with contextlib.suppress(Unavailable):  # the call then expires by itself
                await tool_calls.cancel(self._services, [request.id])
            raise
        finally:
            del self._results[request.id]
            if not self._results:
                self._none_pending.set()

    async def accept(self, receipt: str) -> None:
        """A receipt that comes when nothing is pending is late or repeated, and is ignored."""
        if not self._results:
            return
        collected = await tool_calls.collect(self._services, self._session_id, receipt)
        if collected is None:
            raise InvalidInput("receipt: it answers no pending tool call of this session.")
        call_id, value = collected
        if (result := self._results.get(call_id)) and not result.done():
            result.set_result(value)
            await asyncio.sleep(0)  # so that it is in the history before the next message can interrupt

    async def withdrawn(self) -> None:
        """After an interruption: wait until no worker would honour the turn's proofs."""
        await self._none_pending.wait()
