import pytest
import torch

from antiphon.kernels.dispatch import use_triton
from antiphon.kernels.transducer import DURATIONS, greedy_step, lstm_step
from tests.kernels.harness import DEVICES, on_device

SLOTS, ROWS = 12, 40


def steps(device, tokens, width):
    """What the kernels and then the twins leave, after the same random steps. The last slot is unused."""
    results = []
    for kernel in (True, False):
        torch.manual_seed(0)
        cursors = torch.tensor([[3 * i, 3 * i + i % 7, 0, 1, i % 2] for i in range(SLOTS)], dtype=torch.int32)
        cursors[-1, :2] = ROWS + 1
        cursors, banned = cursors.to(device), (torch.rand(tokens) < 0.5).to(device)
        embeddings, encoded = (
            torch.randn(rows, width).to(device, torch.float16) for rows in (tokens + 1, ROWS)
        )
        inputs = torch.zeros(SLOTS, 3, width).to(device, torch.float16)
        cell, records = torch.zeros(SLOTS, width).to(device), torch.zeros(4, SLOTS, 4).to(device)
        with use_triton(kernel):
            for record in records:
                lstm_step(
                    torch.randn(SLOTS, 4 * width).to(device, torch.float16), cell, inputs[:, 1], cursors
                )
                logits = torch.randn(SLOTS, tokens + 1 + DURATIONS + 2) * 4 - 50
                logits[:, tokens : tokens + 2] += torch.tensor(
                    [2 + tokens**0.28, 4]
                )  # the blank, and no time
                logits[-1] = torch.nan
                tables = logits.to(device, torch.float16), cursors, banned, embeddings, encoded
                greedy_step(*tables, inputs[:, 0], inputs[:, 2], record, 2)
        results.append([each.float().cpu() for each in (records, cursors, inputs, cell)])
    return results


@pytest.mark.parametrize("device", DEVICES)
@pytest.mark.parametrize(("tokens", "width"), [(8192, 640), (50, 40)])
def test_the_kernels_equal_their_twins(device, tokens, width):
    got, wanted = on_device(device, steps, tokens, width)
    assert 5 < (wanted[0][:, :, 0] >= 0).sum() < 40
    torch.testing.assert_close(got, wanted, atol=2e-3, rtol=1e-3)
