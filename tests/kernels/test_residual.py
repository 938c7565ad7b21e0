import pytest
import torch

from antiphon.kernels.dispatch import use_triton
from antiphon.kernels.residual import add_and_norm
from tests.kernels.harness import DEVICES, on_device, relative_error


def add(device, used, width, dtype, updates):
    torch.manual_seed(0)
    stream, update = (torch.randn(2, 3, width) * 200 + 100).to(device, dtype)  # squares overflow float16
    gain, results = torch.randn(used).to(device, dtype), []
    bias = torch.randn(used).to(device, dtype) if updates else None
    for kernel in (True, False):
        with use_triton(kernel):
            results.append(
                (own := stream.clone(), add_and_norm(own, update if updates else None, gain, bias))
            )
    return [relative_error(got, wanted) for got, wanted in zip(*results, strict=True)]


@pytest.mark.parametrize("device", DEVICES)
@pytest.mark.parametrize("updates", [True, False])
@pytest.mark.parametrize(
    ("used", "width", "dtype", "tolerance"), [(620, 624, torch.float16, 1e-3), (16, 16, torch.float32, 1e-6)]
)
def test_the_kernel_equals_its_twin(device, used, width, dtype, tolerance, updates):
    assert all(error < tolerance for error in on_device(device, add, used, width, dtype, updates))
