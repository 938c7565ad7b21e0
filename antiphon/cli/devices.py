"""Chooses the device of this process, before anything has started CUDA."""

import os
from typing import NamedTuple

from antiphon.errors import Unavailable

_OLDEST = (8, 0)  # on older GPUs, Triton's matrix products get no tensor cores
_WITHOUT = "To run without the GPU, give --device cpu."


class Device(NamedTuple):
    kind: str  # "cpu" or "cuda"
    gpus: int  # how many the host has


def claim(wanted: str, index: int = 0) -> Device:
    """Leave this process only the `index`th visible GPU, so that every thread and library takes it.

    A GPU that cannot be used is an error even for "auto": the CPU would silently serve far fewer callers.
    """
    if wanted == "cpu":
        return Device("cpu", 0)
    import torch

    if gpus := torch.cuda.device_count():
        visible = os.environ.get("CUDA_VISIBLE_DEVICES")
        os.environ["CUDA_VISIBLE_DEVICES"] = (
            visible.split(",")[index % gpus] if visible else str(index % gpus)
        )
        if not torch.cuda.is_available():
            raise Unavailable(
                f"There is a GPU, but torch {torch.__version__} cannot use it. It needs an NVIDIA driver for "
                f"CUDA {torch.version.cuda}. {_WITHOUT}"
            )
        if (capability := torch.cuda.get_device_capability()) < _OLDEST:
            raise Unavailable(
                f"{torch.cuda.get_device_name()} has compute capability {capability[0]}.{capability[1]}, and "
                f"Antiphon needs 8.0 or later, such as an A10, L4 or RTX 30. {_WITHOUT}"
            )
        return Device("cuda", gpus)
    if wanted == "cuda":
        reason = (
            "no usable GPU is visible" if torch.version.cuda else "this build of torch has no CUDA support"
        )
        raise Unavailable(f"Cannot use --device cuda: {reason} (torch {torch.__version__}).")
    return Device("cpu", 0)
