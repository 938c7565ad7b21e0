"""Which device an engine takes. The GPUs are made up."""

import pytest
import torch

from antiphon.cli import devices
from antiphon.errors import Unavailable


@pytest.fixture
def gpu(monkeypatch):
    def present(capability, usable=True):
        monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "0")
        monkeypatch.setattr(torch.cuda, "device_count", lambda: 1)
        monkeypatch.setattr(torch.cuda, "is_available", lambda: usable)
        monkeypatch.setattr(torch.cuda, "get_device_capability", lambda: capability)
        monkeypatch.setattr(torch.cuda, "get_device_name", lambda: "Tesla T4")

    return present


@pytest.mark.parametrize("wanted", ["auto", "cuda"])
@pytest.mark.parametrize(
    ("capability", "usable", "reason"),
    [((7, 5), True, "T4 has compute capability 7.5"), ((9, 0), False, "driver")],
)
def test_a_gpu_that_cannot_be_used_stops_the_start(gpu, wanted, capability, usable, reason):
    gpu(capability, usable)
    with pytest.raises(Unavailable, match=f"{reason}.*--device cpu"):
        devices.claim(wanted)
    assert devices.claim("cpu").kind == "cpu"


@pytest.mark.parametrize("capability", [(8, 0), (8, 9), (12, 0)])
def test_a_gpu_from_ampere_on_is_taken(gpu, capability):
    gpu(capability)
    assert devices.claim("auto") == ("cuda", 1)
