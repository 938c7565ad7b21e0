from hypothesis import given
from hypothesis import strategies as st

from antiphon.models.common.paged import Tiling, new_table

RUNS = st.lists(st.lists(st.integers(1, 40_000), min_size=1, max_size=50), max_size=6)


@given(RUNS, st.sampled_from([(), (4, 32)]))
def test_tiles_hold_each_run_once_with_its_table_and_the_token_that_follows(runs, buckets):
    tiling = Tiling.cut([len(run) for run in runs], buckets)
    tokens = tiling.tokens(runs, tiling.width + 1, -1).tolist()
    tables = tiling.tables([new_table(run[:3]) for run in runs], 3).tolist()
    assert len(tokens) == len(tables) == tiling.padded
    joined = [[] for _ in runs]
    for owner, offset, count in zip(tiling.owners, tiling.offsets, tiling.counts, strict=True):
        row, run = tokens.pop(0), runs[owner]
        assert row == (run[offset:] + [-1] * len(row))[: len(row)]
        assert tables.pop(0) == [*run, 0, 0][:3]
        joined[owner] += row[:count]
    assert joined == runs
    assert all(set(row) == {-1} for row in tokens) and all(set(row) == {0} for row in tables)
