"""An engine in the caller's own process."""

import contextlib
from collections.abc import AsyncIterator, Callable, Iterator

from antiphon.engine.clock import Clock
from antiphon.engine.core import Connection, Engine
from antiphon.engine.interfaces import Models
from antiphon.engine.ipc.client import EngineClient, Link
from antiphon.engine.scheduling.lanes import Lanes
from antiphon.engine.scheduling.tuning import BATCH_SECONDS, Tuning


@contextlib.contextmanager
def running(
    models: Models, tuning: Tuning, on_fault: Callable[[Exception], None] = lambda error: None
) -> Iterator[tuple[Engine, Lanes]]:
    engine = Engine(models, tuning, Clock())
    with contextlib.closing(Lanes(engine.scheduler, on_fault)) as lanes, contextlib.closing(engine):
        yield engine, lanes


def attach(engine: Engine) -> EngineClient:
    link = Link()
    link.send = Connection(engine, link.receive).handle
    return EngineClient([link])


@contextlib.asynccontextmanager
async def run(
    models: Models, *, batch_seconds: float | None = None, max_batch_rows: int = Tuning.max_batch_rows
) -> AsyncIterator[EngineClient]:
    """Run an engine on this event loop, and give a client of it."""
    devices = [each.device for each in models.stt.values()] + [each.device for each in models.tts.values()]
    batch_seconds = batch_seconds or BATCH_SECONDS["cuda" if "cuda" in devices else "cpu"]
    with running(models, Tuning(batch_seconds, max_batch_rows)) as (engine, _):
        yield attach(engine)
