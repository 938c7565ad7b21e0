"""Records each block's real weights, inputs and float32 output, for a GPU that has no model files.

    python -m tests.models.tts.kokoro.recording [FOLDER]

Each file stands alone and is under 50 MiB. It holds pickled objects, so record again after any change.
"""

import operator
import os
import sys
from pathlib import Path

import pytest
import torch

from antiphon.kernels.packed import Packed
from tests import support
from tests.kernels.harness import relative_error
from tests.models.tts.kokoro import helpers

FOLDER = Path(os.environ.get("ANTIPHON_TEST_RECORDINGS", support.ROOT / "build" / "kokoro"))
BLOCKS = {
    "albert": operator.attrgetter("planner.albert"),
    "durations": operator.attrgetter("planner.durations"),
    "text": operator.attrgetter("planner.text"),
    "prosody": operator.attrgetter("vocoder.prosody"),
    **{f"decoder{i}": lambda model, i=i: model.vocoder.decoder.blocks[i] for i in range(5)},
    "generator": operator.attrgetter("vocoder.generator"),
}


def record(folder, requests=((helpers.MEDIUM, "af_heart", 1.05), (helpers.SHORT, "bm_george", 0.8))):
    exact, half = helpers.real(torch.float32), helpers.real(torch.float16)
    names = {id(find(exact)): name for name, find in BLOCKS.items()}
    folder.mkdir(parents=True, exist_ok=True)

    def recorded(call):
        def record_call(block, *args, **keywords):
            output = call(block, *args, **keywords)
            if name := names.get(id(block)):
                args = [a.like(a.values.half()) if isinstance(a, Packed) else a for a in args]
                torch.save((BLOCKS[name](half), args, keywords, output), folder / f"{name}.pt")
            return output

        return record_call

    with pytest.MonkeyPatch.context() as patch:
        for kind in {type(find(exact)) for find in BLOCKS.values()}:
            patch.setattr(kind, "__call__", recorded(kind.__call__))
        helpers.speak(exact, *requests)


@torch.inference_mode()
def replay_error(device, path):
    """The worst relative error of the block in half precision on `device`."""
    block, args, keywords, wanted = torch.load(path, device, weights_only=False)
    got = block(*args, **keywords)
    if isinstance(wanted, tuple):
        got, wanted = (features.like(frames) for features, frames in (got, wanted))
    if isinstance(wanted, torch.Tensor):
        got, wanted = (args[0].like(samples.view(args[0].layout.rows, -1)) for samples in (got, wanted))
    errors = [relative_error(got.values[span], wanted.values[span]) for span in wanted.layout.spans]
    return torch.tensor(errors).max().item()


if __name__ == "__main__":
    record(Path(sys.argv[1]) if sys.argv[1:] else FOLDER)
