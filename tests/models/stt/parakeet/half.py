"""Float16 as a GPU computes it, on a CPU whose own float16 products would take hours."""

import contextlib
import dataclasses

import pytest
import torch
from torch.nn import functional

from antiphon.models.stt.parakeet.network import Network
from tests.models.stt.parakeet.helpers import AS_ON_A_GPU


@contextlib.contextmanager
def as_float16(source):
    """Gives a float16 network, and a list of the largest value in and out of each product that it takes."""
    largest = []

    def in_float32(product):
        def run(*arguments, **keywords):
            widened = [each.float() if torch.is_tensor(each) else each for each in arguments]
            result = product(*widened, **keywords)
            largest.append(max(widened[0].abs().max().item(), result.abs().max().item()))
            return result.half()

        return run

    def norm(stream, *arguments, normalise=functional.layer_norm):
        largest.append(stream.abs().max().item())
        return normalise(stream, *arguments)

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(functional, "linear", in_float32(functional.linear))
        patch.setattr(functional, "conv2d", in_float32(functional.conv2d))
        patch.setattr(functional, "layer_norm", norm)
        yield Network(source, dataclasses.replace(AS_ON_A_GPU, dtype=torch.float16)), largest
