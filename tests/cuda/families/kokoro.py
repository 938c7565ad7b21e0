"""Each block of Kokoro, since the whole model is too large for one part of the bundle."""

from operator import attrgetter

import torch

from tests.cuda.replay import record_blocks, sequences

BLOCKS = {
    "albert": attrgetter("planner.albert"),
    "durations": attrgetter("planner.durations"),
    "text": attrgetter("planner.text"),
    "prosody": attrgetter("vocoder.prosody"),
    **{f"decoder{i}": lambda model, i=i: model.vocoder.decoder.blocks[i] for i in range(5)},
    "generator": attrgetter("vocoder.generator"),
}


def record():
    from tests.models.tts.kokoro import helpers

    exact, half = helpers.real(torch.float32), helpers.real(torch.float16)
    requests = (helpers.MEDIUM, "af_heart", 1.05), (helpers.SHORT, "bm_george", 0.8)
    return record_blocks(BLOCKS, exact, half, lambda: helpers.speak(exact, *requests), select=select)


def select(output, arguments):
    """Some blocks give bare tensors, whose rows follow the layout of a packed batch beside them."""
    if isinstance(output, tuple):
        features, values = output
        output = features.like(values)
    elif isinstance(output, torch.Tensor):
        output = arguments[0].like(output.view(arguments[0].layout.rows, -1))
    return sequences(output, arguments)
