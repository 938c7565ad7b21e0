"""Loads the model that a benchmark measures, without the start-up check."""

import importlib
from collections.abc import Sequence
from typing import Any

from antiphon.errors import InvalidInput
from antiphon.models import loading
from antiphon.models.catalog import Kind, ModelSpec
from antiphon.models.common import cpu
from antiphon.models.host import Host


async def load_one(
    kind: Kind, named: Sequence[str], host: Host, seeded: bool = False
) -> tuple[ModelSpec, Any]:
    """The model that is named, or else the one that `serve` would load."""
    loaded = []

    async def get(spec: ModelSpec) -> None:
        host.report(f"Loading {spec.id}")
        module = importlib.import_module(f"antiphon.models.{spec.module}")
        if seeded and not hasattr(module, "seeded"):
            raise InvalidInput("it has no seeded weights; leave out --seeded")
        loaded.append((spec, module.seeded(spec, host) if seeded else loading.load(spec, host)))

    await loading.obtain(kind, named, host, get)
    if seeded:
        cpu.settle()
    return loaded[0]
