"""Chooses the device of this process, before anything has started CUDA."""

import os
from typing import NamedTuple

from antiphon.errors import Unavailable


class Device(NamedTuple):
    kind: str  # "cpu" or "cuda"
    gpus: int  # how many the host has


def claim(wanted: str, index: int = 0) -> Device:
    """Leave this process only the `index`th visible GPU, so that every thread and library takes it."""
    if wanted == "cpu":
        return Device("cpu", 0)
    import torch

    if gpus := torch.cuda.device_count():
        visible = os.environ.get("CUDA_VISIBLE_DEVICES")
        os.environ["CUDA_VISIBLE_DEVICES"] = (
            visible.split(",")[index % gpus] if visible else str(index % gpus)
        )
        if torch.cuda.is_available():
            return Device("cuda", gpus)
    if wanted == "cuda":
        reason = (
            "no usable GPU is visible" if torch.version.cuda else "this build of torch has no CUDA support"
        )
        raise Unavailable(f"Cannot use --device cuda: {reason} (torch {torch.__version__}).")
    return Device("cpu", 0)
