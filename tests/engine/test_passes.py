import msgspec
import pytest

from antiphon.engine.passes import Pass, Timeline
from antiphon.engine.transcripts import text_of


def test_a_partial_that_is_only_text_is_timed_in_the_stream_after_crossing_the_link():
    sent = Pass(" one two ", 2.0, Timeline(starts=(0, 1), delays=(5, 9), end=2.5))
    words = msgspec.msgpack.decode(msgspec.msgpack.encode(sent), type=Pass).words()
    assert text_of(words) == sent.text == "one two"
    assert [time for word in words for time in (word.start, word.end)] == pytest.approx([5, 6, 10, 11])
