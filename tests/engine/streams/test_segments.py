import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from antiphon.audio import LISTEN_RATE
from antiphon.engine.interfaces import VAD_WINDOW
from antiphon.engine.streams.segments import PAUSE, PRE_ROLL, Segmenter
from antiphon.engine.transcripts import Word

RUNS = st.lists(
    st.tuples(st.sampled_from([0.0, 0.4, 0.6, 1.0]), st.integers(1, 120)), min_size=1, max_size=15
)


def segments_of(runs, max_seconds=30, chunk=10**6):
    """For runs of (probability, windows). Each window's samples are its number."""
    scores = np.concatenate([np.full(count, score, np.float32) for score, count in runs])
    windows = np.arange(len(scores), dtype=np.int16).repeat(VAD_WINDOW).reshape(-1, VAD_WINDOW)
    segmenter, segments = Segmenter(max_seconds), []
    for start in range(0, len(scores), chunk):
        segments += segmenter.push(windows[start : start + chunk].tobytes(), scores[start : start + chunk])
    return segments


def segment(*arguments):
    return [each.samples[::VAD_WINDOW].astype(int).tolist() for each in segments_of(*arguments)]


def test_a_blip_begins_no_segment():
    assert segment([(0, 20), (0.7, 2), (0, 20), (0.7, 2), (0, 20)]) == []


def test_speech_keeps_its_onset_and_loses_the_middle_of_a_long_pause():
    [kept] = segment([(0, 100), (1, 20), (0, 100), (1, 20), (0, 100)])
    assert kept == [*range(101 - PRE_ROLL, 120 + PAUSE), *range(220 - PRE_ROLL, 240 + PAUSE)]


def test_long_speech_is_cut_at_a_pause():
    first, second = segment([(1, 600), (0, 12), (1, 600)])
    assert 600 <= first[-1] < 612
    assert first + second == list(range(1_212))


@given(RUNS, st.integers(1, 10))
def test_a_time_in_a_segment_maps_to_where_that_audio_was_in_the_stream(runs, chunk):
    seconds = VAD_WINDOW / LISTEN_RATE
    for each in segments_of(runs, 4, chunk):
        numbers = each.samples[::VAD_WINDOW].astype(float)
        words = [Word("", i * seconds, (i + 1) * seconds, None) for i in range(len(numbers))]
        times = [(word.start, word.end) for word in each.timeline.in_stream_time(words)]
        np.testing.assert_allclose(times, np.c_[numbers, numbers + 1] * seconds, atol=1e-9)


@given(RUNS, st.integers(1, 10))
def test_segments_fit_and_hold_all_clear_speech_once_however_it_arrives(runs, chunk):
    segments = segment(runs, 4, chunk)
    assert segments == segment(runs, 4)
    assert [each.speech_end for each in segments_of(runs, 4, chunk)] == [
        each.speech_end for each in segments_of(runs, 4)
    ]
    assert all(len(each) * VAD_WINDOW <= 4 * LISTEN_RATE for each in segments)
    kept = [number for each in segments for number in each]
    assert kept == sorted(set(kept))
    clear = np.concatenate([np.full(count, score == 1) for score, count in runs])
    # A cut can leave one window behind, which is too little to begin a segment.
    missing = set(np.flatnonzero(clear[:-1] & clear[1:]).tolist()) - set(kept)
    assert not missing
