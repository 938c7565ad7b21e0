"""NVIDIA's Parakeet TDT: a FastConformer encoder, and a transducer that predicts each token's duration."""

from antiphon.models.catalog import ModelSpec
from antiphon.models.family import SttFamily
from antiphon.models.host import Host
from antiphon.models.stt.parakeet import checkpoint, random_weights
from antiphon.models.stt.parakeet.network import CPU, GPU, Network
from antiphon.models.stt.parakeet.recogniser import Parakeet


def load(spec: ModelSpec, host: Host) -> Parakeet:
    return _warm(checkpoint.read(host.files(spec)), host)


def seeded(spec: ModelSpec, host: Host) -> Parakeet:
    return _warm(random_weights.checkpoint(), host)


def _warm(source: checkpoint.Checkpoint, host: Host) -> Parakeet:
    network = Network(source, GPU if host.device == "cuda" else CPU)
    host.report("Warming up Parakeet")
    network.warm_up()
    return Parakeet(network)


FAMILY = SttFamily(load, seeded)
