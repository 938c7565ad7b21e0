from types import SimpleNamespace

import pytest
import torch

from antiphon.kernels.packed import Layout, Packed
from tests.cuda import bundle, replay

STARTS, LENGTHS = torch.tensor([1, 5]), torch.tensor([3, 2])


class Scale:
    def __init__(self, factor):
        self.factor = factor

    def __call__(self, x):
        return x.like(x.values * self.factor)


@pytest.mark.parametrize(("half_factor", "passes"), [(3.001, True), (3.3, False), (float("nan"), False)])
def test_a_block_passes_only_if_its_sequences_match(tmp_path, half_factor, passes):
    exact, half = (SimpleNamespace(first=Scale(2), second=Scale(factor)) for factor in (3, half_factor))
    values = torch.arange(8.0)[:, None]
    values[[0, 4, 7]] = torch.nan  # the rows outside both sequences
    batch = Packed(values, Layout(STARTS, LENGTHS, 8))
    blocks = {"second": lambda model: model.second}
    [recording] = replay.record_blocks(blocks, exact, half, lambda: exact.second(exact.first(batch)))
    assert [each.flatten().tolist() for each in recording.expected] == [[6, 12, 18], [30, 36]]
    torch.save(recording, tmp_path / "block.pt")
    assert replay.main("cpu", tmp_path / "block.pt") == (0 if passes else 1)


def test_recordings_are_divided_into_parts_that_fit():
    sizes = {"a": 41, "b": 30, "c": 16, "d": 16, "e": 9, "f": 2}
    assert bundle.divide(sizes, first_room=12, room=57) == [["f", "e"], ["a", "d"], ["b", "c"]]
    with pytest.raises(SystemExit, match="a does not fit"):
        bundle.divide(sizes, first_room=12, room=40)
