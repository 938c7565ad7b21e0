"""Parakeet's subsampling, two of its layers and its transducer. A layer fills a part of the bundle."""

import dataclasses
from operator import attrgetter

import torch

from antiphon.models.stt.parakeet.network import Network
from tests.cuda.replay import Recording, halve_packed, record_blocks

BLOCKS = {
    "subsampler": attrgetter("subsampler"),
    "first-layer": lambda model: model.layers[0],
    "last-layer": lambda model: model.layers[-1],
}


def record():
    from tests.models.stt.parakeet import helpers

    execution = dataclasses.replace(helpers.AS_ON_A_GPU, buckets=helpers.SMALL_BUCKETS)
    exact, half = (
        Network(helpers.real_checkpoint(), dataclasses.replace(execution, dtype=dtype))
        for dtype in (torch.float32, torch.float16)
    )
    begun, begin = [], exact.transducer.begin
    exact.transducer.begin = lambda *arguments: begun.append(arguments) or begin(*arguments)
    clips = helpers.sentence(), helpers.sentence()[:20_000]
    yield from record_blocks(BLOCKS, exact, half, lambda: helpers.recognise(exact, *clips))
    encoded, restricted = begun[0]
    expected = decode("cpu", exact.transducer, encoded, restricted)
    yield Recording(
        "transducer", decode, (half.transducer, halve_packed(encoded), restricted), expected, 1e-6
    )


def decode(device, transducer, encoded, restricted):
    """The tokens of the first two utterances."""
    transducer.begin(encoded, restricted)
    records = torch.cat([transducer.advance(slots=len(restricted), graphed=True)[0] for _ in range(2)])
    return [tokens[tokens >= 0] for tokens in records[:, :2, 0].T]
