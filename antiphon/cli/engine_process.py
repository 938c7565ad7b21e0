"""The engine's process: load and check the models, then serve the workers until told to stop."""

import asyncio
import logging
import math
import os
import sys
from collections.abc import Awaitable, Callable
from dataclasses import dataclass, field, replace
from typing import TypeAlias

from antiphon.cli import console, devices
from antiphon.cli.children import Parent
from antiphon.cli.settings import EngineSettings
from antiphon.engine import interpreter, local
from antiphon.engine.core import Engine
from antiphon.engine.interfaces import Models
from antiphon.engine.ipc import service
from antiphon.engine.kinds import Kind
from antiphon.models.common import cpu
from antiphon.models.host import Host
from antiphon.models.loading import Loader, expected

log = logging.getLogger(__name__)

BEAT_SECONDS = 0.5
STALLED_CAPS = 100  # a batch that has run this many times its cap is taken to be stuck


@dataclass(frozen=True)
class EnginePlan:
    settings: EngineSettings
    models: dict[Kind, list[str]]  # an empty list takes the first that can be had
    socket: str
    max_streams: int
    index: int = 0
    engines: int | None = None  # on this host; None for one to each GPU
    # Loaded last, if they can be had. By model id, what needs it.
    optional: dict[str, str] = field(default_factory=dict)

    def engine_count(self, gpus: int) -> int:
        return self.engines or max(gpus, 1)


Load: TypeAlias = Callable[[Engine, Host, EnginePlan], Awaitable[None]]


async def load_checked(engine: Engine, host: Host, plan: EnginePlan) -> None:
    loader = Loader(engine, host)
    for kind, named in plan.models.items():
        await loader.add(kind, named)
    for model_id, needed_by in plan.optional.items():
        await loader.add_optional(model_id, needed_by)


async def run(parent: Parent, plan: EnginePlan, load: Load = load_checked) -> None:
    settings = plan.settings
    cpu.separate_openmp_runtimes()
    device = devices.claim(settings.device, plan.index)
    parent.report(device)
    engines = plan.engine_count(device.gpus)
    if engines > 1 and "OMP_NUM_THREADS" not in os.environ:
        _limit_threads(max((os.cpu_count() or 1) // engines, 1))
    host = settings.model_host(device.kind, console.progress, plan.max_streams)
    later, sharing = (*expected(plan.models), *plan.optional), math.ceil(engines / max(device.gpus, 1))
    host = replace(host, engines=sharing, later_models=later)
    tuning = settings.tuning(device.kind)
    on_fault = _exit_if_cuda_is_broken if device.kind == "cuda" else lambda error: None
    with local.running(Models(), tuning, on_fault) as (engine, lanes):
        await load(engine, host, plan)
        engine.admission.max_load = settings.max_load or math.inf
        engine.admission.min_calls = math.ceil(settings.min_sessions / engines)
        if device.kind == "cuda":
            engine.gpu_bytes = _gpu_bytes
        interpreter.tune_for_engine()
        cpu.reserve_heap(math.ceil(plan.max_streams / engines))
        async with service.listening(engine, plan.socket):
            parent.report(engine.status())
            parent.ready()
            while True:
                await asyncio.sleep(BEAT_SECONDS)
                if lanes.stalled_seconds < STALLED_CAPS * tuning.batch_seconds:
                    parent.beat()


def _limit_threads(count: int) -> None:
    os.environ["OMP_NUM_THREADS"] = str(count)
    if torch := sys.modules.get("torch"):  # imported to count the GPUs, so it has read that variable already
        torch.set_num_threads(count)


def _gpu_bytes() -> int:
    import torch

    return torch.cuda.memory_reserved()


def _exit_if_cuda_is_broken(_: Exception) -> None:
    """Some CUDA errors fail every later call of the process. Only a restart clears them."""
    import torch

    try:
        torch.cuda.synchronize()
    except RuntimeError as error:
        log.critical("The GPU context is lost: %s", error)
        os._exit(1)
