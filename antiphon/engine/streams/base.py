"""What every kind of stream in the engine has in common."""

from collections.abc import Callable
from dataclasses import dataclass

from antiphon.engine.clock import Clock
from antiphon.engine.ipc import messages as m
from antiphon.engine.scheduling.loop_load import LoopLoad
from antiphon.engine.scheduling.scheduler import Scheduler
from antiphon.errors import AntiphonError, InvalidInput


@dataclass(frozen=True)
class StreamContext:
    """What the engine gives a new stream."""

    id: int
    call_id: str  # empty outside a call
    scheduler: Scheduler
    clock: Clock
    loop: LoopLoad
    send: Callable[[m.Event], None]
    forget: Callable[[int], object]  # removes the stream from its connection, by id


class Stream:
    """Ends once: with `Done`, with `Failed`, or silently when cancelled."""

    # An engine visits thousands of streams in turn, so each object that one reaches is a cache miss.
    # Slots save an object, here and in the other classes that a partial passes through.
    __slots__ = "_forget", "_send", "call_id", "clock", "closed", "id", "key", "loop", "scheduler"

    def __init__(self, context: StreamContext) -> None:
        self.id, self.scheduler, self.clock = context.id, context.scheduler, context.clock
        self.call_id, self.closed = context.call_id, False
        self.key = object()  # an id is unique only within its connection
        self.loop, self._send, self._forget = context.loop, context.send, context.forget

    def handle(self, request: m.Request) -> None:
        raise InvalidInput(f"This stream takes no {type(request).__name__}.")

    def release(self) -> None:
        """Cancel the stream's tasks. Called once, when it has closed."""

    def send(self, event: m.Event) -> None:
        if not self.closed:
            self._send(event)

    def succeed(self) -> None:
        self.send(m.Done(self.id))
        self.close()

    def fail(self, error: AntiphonError) -> None:
        self.send(m.Failed.of(self.id, error))
        self.close()

    def close(self) -> None:
        if not self.closed:
            self.closed = True
            self._forget(self.id)
            self.loop.forget(self)
            self.release()
