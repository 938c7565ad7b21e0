"""Loads the model that a benchmark measures, without the start-up check."""

from collections.abc import Sequence
from typing import Literal, cast, overload

from antiphon.bench.tts.silence import Filtered, with_silence
from antiphon.engine.interfaces import Model, Recogniser, Synthesiser
from antiphon.models import loading
from antiphon.models.catalog import ModelSpec
from antiphon.models.host import Host


@overload
async def load_one(
    kind: Literal["stt"], named: Sequence[str], host: Host, seeded: bool = False
) -> tuple[ModelSpec, Recogniser]: ...


@overload
async def load_one(
    kind: Literal["tts"], named: Sequence[str], host: Host, seeded: bool = False
) -> tuple[ModelSpec, Synthesiser]: ...


async def load_one(
    kind: Literal["stt", "tts"], named: Sequence[str], host: Host, seeded: bool = False
) -> tuple[ModelSpec, Model]:
    """The model that is named, or else the one that `serve` would load."""
    loaded = []

    async def get(spec: ModelSpec) -> None:
        host.report(f"Loading {spec.id}")
        model = loading.load(spec, host, seeded=seeded)
        if seeded and spec.provider == "kokoro":
            model = Filtered(cast(Synthesiser, model), with_silence)
        loaded.append((spec, model))

    await loading.obtain(kind, named, host, get)
    return loaded[0]
