import pytest
import torch

from antiphon.kernels.dispatch import use_triton
from antiphon.kernels.swiglu import swiglu
from tests.kernels.harness import DEVICES, on_device, relative_error


def error(device, width):
    torch.manual_seed(0)
    x = (10 * torch.randn(3, 2 * width)).to(device, torch.half)
    got = swiglu(x)
    with use_triton(False):
        return relative_error(got, swiglu(x.float()))


@pytest.mark.parametrize("device", DEVICES)
@pytest.mark.parametrize("width", [24, 2048])
def test_the_kernel_equals_its_twin(device, width):
    assert on_device(device, error, width) < 1e-3
