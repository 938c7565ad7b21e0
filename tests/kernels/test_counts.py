import pytest
import torch

from antiphon.bench import gpu_cost
from antiphon.kernels.conv import Filter, conv
from antiphon.kernels.packed import Layout, Packed
from antiphon.models.memory import MIB, NEEDS
from tests.kernels import counts, real_shapes

UPDATE = "if that is meant, run `python -m tests.kernels.counts`"


def test_the_counter_agrees_with_arithmetic():
    with torch.device("meta"):
        x, table, rows = torch.empty(100, 64).half(), torch.empty(9_000, 64).half(), torch.arange(100)
        layout, filter = Layout.single(100, x.device), Filter(torch.empty(3, 64, 32).half(), torch.empty(32))
    with counts.counting() as counter:
        table.index_select(0, rows).T @ x
    assert (counter.launches, counter.flops) == (2, 2 * 64 * 100 * 64)
    assert counter.bytes == rows.nbytes + 4 * x.nbytes + 64 * 64 * 2
    with counts.counting() as counter:
        conv(Packed(x, layout), filter)
    assert (counter.launches, counter.flops) == (2, 2 * 100 * 3 * 64 * 32)  # with the layout's tiles


@pytest.mark.parametrize("model_id", real_shapes.MODELS)
def test_no_graph_does_more_work_than_is_recorded(model_id):
    for name, measured in counts.measure(model_id).counts.items():
        for now, recorded in zip(measured, gpu_cost.recorded()[name], strict=True):
            for field, got, allowed in zip(now._fields, now, recorded, strict=True):
                # A large fall fails too, since it would hide later growth.
                assert 0.9 * allowed <= got <= allowed, (
                    f"{name}'s {field} went from {allowed} to {got}; {UPDATE}"
                )


@pytest.mark.parametrize("model_id", sorted(real_shapes.MODELS.keys() & NEEDS.keys()))
def test_the_memory_budget_covers_the_weights_and_the_largest_batches(model_id):
    _, weights, work = counts.measure(model_id)
    assert 0.85 < (weights + 1.2 * work) / (NEEDS[model_id].fixed_mib * MIB) <= 1
