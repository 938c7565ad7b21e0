"""The engine's process: load and check the models, then serve the workers until told to stop."""

import asyncio
import logging
import math
import os
from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from typing import TypeAlias

from antiphon.cli import console, devices
from antiphon.cli.children import Parent
from antiphon.cli.settings import EngineSettings
from antiphon.engine import interpreter, local
from antiphon.engine.core import Engine
from antiphon.engine.interfaces import Models
from antiphon.engine.ipc import service
from antiphon.models.catalog import Kind
from antiphon.models.host import Host
from antiphon.models.loading import Loader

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
    engines: int = 1  # that share this host's cores


Load: TypeAlias = Callable[[Engine, Host, EnginePlan], Awaitable[None]]


async def load_checked(engine: Engine, host: Host, plan: EnginePlan) -> None:
    loader = Loader(engine, host, cpu_fallback=plan.settings.device == "auto")
    for kind, named in plan.models.items():
        await loader.add(kind, named)


async def run(parent: Parent, plan: EnginePlan, load: Load = load_checked) -> None:
    settings = plan.settings
    if plan.engines > 1:
        os.environ.setdefault("OMP_NUM_THREADS", str(max((os.cpu_count() or 1) // plan.engines, 1)))
    device = devices.claim(settings.device, plan.index)
    parent.report(device)
    host = settings.model_host(device.kind, console.progress, plan.max_streams)
    tuning = settings.tuning(device.kind)
    on_fault = _exit_if_cuda_is_broken if device.kind == "cuda" else lambda error: None
    with local.running(Models(), tuning, on_fault) as (engine, lanes):
        await load(engine, host, plan)
        engine.admission.max_load = settings.max_load or math.inf
        engine.admission.min_calls = math.ceil(settings.min_sessions / plan.engines)
        if device.kind == "cuda":
            engine.gpu_bytes = _gpu_bytes
        interpreter.tune_for_engine()
        async with service.listening(engine, plan.socket):
            parent.report(engine.status())
            parent.ready()
            while True:
                await asyncio.sleep(BEAT_SECONDS)
                if lanes.stalled_seconds < STALLED_CAPS * tuning.batch_seconds:
                    parent.beat()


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
