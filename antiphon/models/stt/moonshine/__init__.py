"""Moonshine's streaming models: an incremental encoder and a continuously batched decoder."""

from antiphon.models.catalog import ModelSpec
from antiphon.models.family import SttFamily
from antiphon.models.host import Host
from antiphon.models.stt.moonshine import checkpoint, scripted
from antiphon.models.stt.moonshine.recogniser import Moonshine
from antiphon.models.stt.moonshine.sizing import Sizing


def load(spec: ModelSpec, host: Host) -> Moonshine:
    model = checkpoint.read(host.files(spec))
    return Moonshine(model, Sizing.for_host(spec.id, model.config, host))


def seeded(spec: ModelSpec, host: Host) -> Moonshine:
    """For timing only: the real shapes with random weights, and nonsense of a realistic length."""
    model = scripted.checkpoint()
    return Moonshine(model, Sizing.for_host(spec.id, model.config, host), scripted.choose)


FAMILY = SttFamily(load, seeded)
