"""The tool calls whose results must come from the client."""

import asyncio
import contextlib
from collections.abc import Iterator
from typing import Any


class PendingResults:
    def __init__(self) -> None:
        self.empty = asyncio.Event()
        self.empty.set()
        self._results: dict[str, asyncio.Future[Any]] = {}

    @contextlib.contextmanager
    def expect(self, request_id: str) -> Iterator[asyncio.Future[Any]]:
        """The future gets the client's result. The call counts as pending until the block is left."""
        self._results[request_id] = asyncio.get_running_loop().create_future()
        self.empty.clear()
        try:
            yield self._results[request_id]
        finally:
            del self._results[request_id]
            if not self._results:
                self.empty.set()

    def resolve(self, request_id: str, result: Any) -> None:
        """A result that is unknown, late or repeated is ignored."""
        if (waiting := self._results.get(request_id)) and not waiting.done():
            waiting.set_result(result)
