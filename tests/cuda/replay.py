"""Checks real weights on a GPU that has no model files, against outputs that were recorded on a CPU.

    python -m tests.cuda.replay record FOLDER [FAMILY...]    where the model files are
    python -m tests.cuda.replay cuda FILE                    on the GPU, or `cpu` to rehearse

A family joins with a module in tests/cuda/families/ whose `record()` yields its recordings. Most are
a few blocks of a model, which `record_blocks` captures while the model runs:

    def record():
        from tests.models.stt.example import helpers

        exact, half = helpers.real(torch.float32), helpers.real(torch.float16)
        blocks = {"layer0": lambda model: model.encoder.layers[0]}
        return record_blocks(blocks, exact, half, lambda: helpers.transcribe(exact))

For anything else, make a `Recording` with a `run` function of your own, as piper.py does. Import test
helpers inside `record()`: a replay has only the packages in `packages.REPLAY` beside the host's own.
A file must be under 56 MiB to fit in a part of the bundle. It is a pickle of today's classes, so
record again after any change, and replay only files that you made.
"""

import importlib
import sys
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import pytest
import torch

from antiphon.kernels.packed import Packed
from tests.kernels.harness import relative_error

FAMILIES = sorted(path.stem for path in Path(__file__).with_name("families").glob("*.py"))


@dataclass(frozen=True)
class Recording:
    name: str
    run: Callable  # `run(device, *inputs)` gives a list of tensors. It must be at the top of a module
    inputs: tuple  # any tensor in them is moved to the device
    expected: list  # what `run` gives with float32 weights on the CPU
    tolerance: float = 0.02  # for the relative error of each tensor


def sequences(output, arguments):
    """The tensors to compare. A packed batch gives one for each sequence, since its other rows are junk."""
    if isinstance(output, tuple | list):
        return [tensor for part in output for tensor in sequences(part, arguments)]
    return [output.values[span] for span in output.layout.spans] if isinstance(output, Packed) else [output]


def halve_packed(argument):
    return argument.like(argument.values.half()) if isinstance(argument, Packed) else argument


def record_blocks(blocks, exact, half, drive, cast=halve_packed, select=sequences):
    """A recording of each block's last call while `drive()` runs the float32 model `exact`.

    `blocks` maps each name to a function that finds that callable object in a model. What is saved is
    the block of the float16 model `half`, with `cast(argument)` for each positional argument.
    `select(output, arguments)` gives the tensors to compare, and must be at the top of a module.
    """
    names, made = {id(find(exact)): name for name, find in blocks.items()}, {}

    def recorded(call):
        def record_call(block, *arguments, **keywords):
            if not (name := names.get(id(block))):
                return call(block, *arguments, **keywords)
            inputs = (blocks[name](half), list(map(cast, arguments)), keywords, select)
            output = call(block, *arguments, **keywords)
            made[name] = Recording(name, _call, inputs, [each.clone() for each in select(output, arguments)])
            return output

        return record_call

    with pytest.MonkeyPatch.context() as patch:
        for kind in {type(find(exact)) for find in blocks.values()}:
            patch.setattr(kind, "__call__", recorded(kind.__call__))
        drive()
    return [made[name] for name in blocks]


def _call(device, block, arguments, keywords, select):
    return select(block(*arguments, **keywords), arguments)


def record(folder, families=FAMILIES):
    folder.mkdir(parents=True, exist_ok=True)
    for family in families:
        for recording in importlib.import_module(f"tests.cuda.families.{family}").record():
            torch.save(recording, folder / f"{family}-{recording.name}.pt", pickle_protocol=4)


@torch.inference_mode()
def replay(device, path):
    """The worst relative error on `device`, and the tolerance for it."""
    recording = torch.load(path, device, weights_only=False)
    pairs = zip(recording.run(device, *recording.inputs), recording.expected, strict=True)
    # Unlike Python's max, torch's keeps a NaN.
    return torch.tensor([relative_error(*pair) for pair in pairs]).max().item(), recording.tolerance


def main(action, path, *families):
    if action == "record":
        return record(Path(path), families or FAMILIES)
    error, tolerance = replay(action, path)
    print(f"relative error {error:.1e}, tolerance {tolerance:g}")
    return 0 if error < tolerance else 1


if __name__ == "__main__":
    # Under its own name, which is how a pickle finds this module.
    sys.exit(importlib.import_module("tests.cuda.replay").main(*sys.argv[1:]))
