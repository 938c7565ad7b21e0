"""The private server that benchmarks start. No setting of `serve` can load its made-up weights."""

import asyncio
import contextlib
import dataclasses
import importlib
import multiprocessing
import os
import secrets
import socket
import tempfile
import time
from collections.abc import AsyncIterator
from functools import partial
from pathlib import Path
from typing import Any

from antiphon.bench.loading import load_one
from antiphon.bench.reports.report import StandIn
from antiphon.bench.target import OwnServer, Scheduling, Target, WeightsKind
from antiphon.cli import console, devices, engine_process
from antiphon.cli.children import Child, Parent
from antiphon.cli.engine_process import EnginePlan
from antiphon.cli.settings import EngineSettings, Settings
from antiphon.cli.supervisor import Supervisor
from antiphon.engine.core import Engine
from antiphon.engine.ipc import link
from antiphon.engine.scheduling.tuning import BATCH_SECONDS
from antiphon.models.host import Host
from antiphon.models.loading import load_detector

# All that is taken from the user's settings. Their database, keys and LLM are never touched.
SETTINGS = (*EngineSettings.model_fields, "workers", "engines", "limits")
_SCHEDULINGS = list(Scheduling)
_SWITCH_SECONDS = 0.25
_DAILY_MINUTES = 10**8


@dataclasses.dataclass(frozen=True)
class PrivateServer:
    settings: Settings
    stand_in: StandIn | None = None
    grpc: bool = False

    @contextlib.asynccontextmanager
    async def start(self, llm_url: str, clients: int, seeded: bool) -> AsyncIterator[OwnServer]:
        began, key = time.monotonic(), secrets.token_urlsafe(32)
        raised, limits = self._raised(clients)
        chosen = self.settings.model_dump(include=set(SETTINGS), exclude_unset=True)
        limits |= chosen.pop("limits", {})
        weights = WeightsKind.SEEDED if seeded else WeightsKind.REAL
        if self.stand_in:
            weights = WeightsKind.STAND_IN
            chosen = {"max_batch_ms": 1000 * BATCH_SECONDS["cuda"]} | chosen | {"device": "cpu"}
        # Engines change their scheduling in place, which saves loading the models for each baseline.
        scheduling = multiprocessing.get_context("spawn").RawValue("i", 0)

        async def schedule(wanted: Scheduling) -> None:
            scheduling.value = _SCHEDULINGS.index(wanted)
            await asyncio.sleep(2 * _SWITCH_SECONDS)

        with (
            socket.create_server(("127.0.0.1", 0), backlog=4096) as listener,
            tempfile.TemporaryDirectory(prefix="antiphon-") as folder,
        ):
            private = {"port": listener.getsockname()[1], "data_dir": Path(folder, "data"), "api_key": key}
            if self.grpc:
                with socket.create_server(("127.0.0.1", 0)) as spare:
                    private["grpc_port"] = spare.getsockname()[1]
            settings = Settings.model_validate(
                chosen | raised | private | {"limits": limits, "llm_base_url": llm_url}
            )
            quotas = await asyncio.to_thread(_prepare, settings)
            load = partial(_load, seeded, self.stand_in, scheduling)
            supervisor = Supervisor(settings, listener, Path(folder), load)
            try:
                models = await supervisor.start()
                seconds = time.monotonic() - began
                facts: dict[str, Any] = {model.kind: model.id for model in reversed(models)}
                facts |= {name: value for name, value in chosen.items() if name.startswith(("max_", "min_"))}
                facts |= {
                    "weights": weights,
                    "engines": len(supervisor.engine_sockets),
                    "workers": sum(each.name == "API worker" for each in multiprocessing.active_children()),
                    "raised_limits": " ".join(f"{k}={v}" for k, v in (raised | limits | quotas).items()),
                }
                device = "cuda" if any(model.device == "cuda" for model in models) else "cpu"
                usual = partial(_usual_stack, settings, facts["stt"], facts["tts"], seeded, llm_url)
                rpc = f"127.0.0.1:{settings.grpc_port}" if self.grpc else ""
                async with link.connect(supervisor.engine_sockets) as engine:
                    target = Target(settings.url, settings.origin, key, rpc)
                    yield OwnServer(target, device, facts, seconds, engine, schedule, usual, self.stand_in)
            finally:
                await supervisor.kill()
                # The supervisor set this to the temporary folder, and later processes would fail on it.
                os.environ.pop("PROMETHEUS_MULTIPROC_DIR", None)

    def _raised(self, callers: int) -> tuple[dict[str, Any], dict[str, Any]]:
        """Higher settings and limits, so that no caller is turned away. Those that the user set are kept."""
        room, limits = callers + callers // 10 + 1, self.settings.limits  # the last run's calls may linger
        raised: dict[str, Any] = {"http_rate_limit": 0}
        if room > Settings.model_fields["max_sessions"].default:
            raised["max_sessions"] = room
        if "max_load" not in self.settings.model_fields_set:
            raised["max_load"] = 0
        counts = (
            "live_per_slug",
            "live_per_address",
            "warm_per_slug",
            "warm_per_address",
            "warm_sockets",
            "speech_running",
        )
        wanted = dict.fromkeys(counts, room) | {"default_session_seconds": limits.max_session_seconds}
        return raised, {
            name: value
            for name, value in wanted.items()
            if name not in limits.model_fields_set and value > getattr(limits, name)
        }


def _prepare(settings: Settings) -> dict[str, int]:
    """Create the store and raise the default project's quotas, which are returned."""
    # Imported here, so that the suite's in-process parts run on a host without the database packages.
    from antiphon.control.tenancy import bootstrap
    from antiphon.control.tenancy.admin_shapes import ProjectChange

    bootstrap.prepare(settings)
    quotas = {"liveCalls": settings.max_sessions, "dailyMinutes": _DAILY_MINUTES}
    with bootstrap.open_administration(settings, "bench") as admin:
        asyncio.run(admin.change_project(bootstrap.DEFAULT_ID, ProjectChange.model_validate(quotas)))
    return quotas


async def _load(
    seeded: bool, stand_in: StandIn | None, scheduling: Any, engine: Engine, host: Host, plan: EnginePlan
) -> None:
    """In the engine's process: load the models, then keep to the scheduling that the benchmark sets."""
    if stand_in:
        engine.models = importlib.import_module("antiphon.bench.stand_in").load(
            host, plan.models["stt"], stand_in
        )
    elif seeded:
        for kind in ("stt", "tts"):
            spec, model = await load_one(kind, plan.models[kind][:1], host, seeded=True)
            engine.models.of(kind)[spec.id] = model
        engine.models.vad = load_detector(host)
    else:
        await engine_process.load_checked(engine, host, plan)
    usual = engine.scheduler.tuning
    tunings = {
        Scheduling.DEADLINES: usual,
        Scheduling.FIRST_COME: dataclasses.replace(usual, first_come=True),
        Scheduling.NO_BATCHING: dataclasses.replace(usual, max_batch_rows=1),
    }

    def follow() -> None:
        engine.scheduler.tuning = tunings[_SCHEDULINGS[scheduling.value]]
        asyncio.get_running_loop().call_later(_SWITCH_SECONDS, follow)

    follow()


@contextlib.asynccontextmanager
async def _usual_stack(*arguments: object) -> AsyncIterator[Target]:
    child = Child("usual stack", _serve_usual_stack, *arguments)
    try:
        yield await child.report(Target)
    finally:
        await child.kill()


async def _serve_usual_stack(
    parent: Parent, settings: Settings, stt: str, tts: str, seeded: bool, llm_url: str
) -> None:
    host = settings.model_host(devices.claim(settings.device).kind, console.progress)
    host.report("Loading the usual stack")
    from antiphon.bench.usual_stack import UsualStack

    async with UsualStack(stt, tts, host, seeded, llm_url).serve() as target:
        parent.report(target)
        await asyncio.Future()
