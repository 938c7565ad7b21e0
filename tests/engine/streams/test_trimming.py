import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from antiphon.engine.streams.trimming import LEAD_IN, TAIL, Trimmer

runs = st.lists(
    st.tuples(st.sampled_from([0, 20, 5000, -32768]), st.integers(1, 4000)), min_size=1, max_size=8
)


@given(runs, st.lists(st.integers(0, 20_000), max_size=12))
def test_only_the_silence_at_each_end_goes_wherever_chunks_fall(runs, cuts):
    pcm = np.concatenate([np.full(count, level, np.int16) for level, count in runs])
    loud = np.flatnonzero(np.abs(pcm.astype(int)) > 1000)
    expected = pcm[max(loud[0] - LEAD_IN, 0) : loud[-1] + 1 + TAIL] if len(loud) else pcm[:0]
    trimmer = Trimmer()
    streamed = np.concatenate([trimmer.push(chunk) for chunk in np.split(pcm, sorted(cuts))])
    assert np.array_equal(streamed, expected)
