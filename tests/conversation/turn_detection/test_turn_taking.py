"""The state machine on its own clock. In a script, each character is one window of 32 ms."""

from random import Random

import pytest
from hypothesis import given
from hypothesis import strategies as st

from antiphon.conversation.turn_detection.sounds import Window
from antiphon.conversation.turn_detection.turn_taking import Move, Pacing, TurnTaker
from antiphon.conversation.turn_detection.wording import ends_mid_sentence, is_backchannel, is_objection

SOUNDS = {
    ".": Window(0.0),
    "~": Window(0.0, masked=True),
    "?": Window(0.6),
    "m": Window(0.99),
    "a": Window(0.99, vowel=True, word_log_odds=-3, level=0.1),
    "u": Window(0.99, vowel=True, word_log_odds=-9, level=0.1),  # surely a backchannel
    "f": Window(0.99, vowel=True, level=0.001),  # fading
    "p": Window(0.99, vowel=True, word_log_odds=1, level=0.1),  # perhaps a word
    "w": Window(0.99, vowel=True, word_log_odds=9, level=0.1),
    "k": Window(0.99, word_log_odds=9, level=0.1),
}
SPEECH = "a" * 30
PACING = Pacing()


def play(script, verdict=0.9, words="Some words.", busy=0, reply=100, slow=0, max_seconds=60):
    """Each move but JUDGE, by name, with its time. Verdicts take one window, and transcripts `slow`."""
    taker, moves, asked, words_at = TurnTaker(PACING, max_seconds), [], None, None

    def make(made):
        nonlocal asked, words_at, busy
        for move in made:
            if move is Move.JUDGE:
                asked = taker.now
                continue
            moves.append((move.name, taker.now))
            if move in (Move.TRANSCRIBE, Move.REOPEN):
                words_at = taker.now + slow if move is Move.TRANSCRIBE else None
            elif move in (Move.REPLY, Move.RESUME):
                busy = taker.now + reply
            elif move in (Move.INTERRUPT, Move.RETRACT):
                busy = 0

    for sound in script:
        make(taker.hear(SOUNDS[sound], taker.now < busy))
        if asked == taker.now - 1:
            make(taker.judged(asked, verdict))
        if words_at == taker.now:
            make(taker.transcribed(words, taker.now < busy))
    return moves


def names(moves):
    return " ".join(name for name, _ in moves)


def quiet(windows):
    return "." * windows


@pytest.mark.parametrize(("verdict", "waits"), [(0.9, 2), (None, 14), (0.125, 22), (0.0, 44)])
def test_the_less_finished_a_turn_sounds_the_longer_the_reply_waits(verdict, waits):
    assert dict(play(SPEECH + quiet(60), verdict))["REPLY"] == len(SPEECH) + waits


def test_tools_wait_for_700_ms_of_silence():
    assert dict(play(SPEECH + quiet(60)))["RELEASE_TOOLS"] == len(SPEECH) + 22


def test_a_blip_is_no_turn_and_a_turn_starts_before_its_onset():
    assert not play("..?.?..m" + quiet(30))
    taker = TurnTaker(PACING, 60)
    assert [move for sound in quiet(40) + "aa" for move in taker.hear(SOUNDS[sound], False)] == [Move.LISTEN]
    assert taker.utterance_start == 40 - 16


@pytest.mark.parametrize(
    ("pause", "then", "options", "expected"),
    [
        (30, SPEECH, {"verdict": 0.0}, "TRANSCRIBE REPLY RELEASE_TOOLS SETTLE"),
        (30, SPEECH, {"words": "Send it to."}, "TRANSCRIBE REOPEN TRANSCRIBE REPLY RELEASE_TOOLS SETTLE"),
        (30, SPEECH, {"slow": 40}, "TRANSCRIBE REOPEN TRANSCRIBE REPLY RELEASE_TOOLS SETTLE"),
        (21, "mmm", {}, "TRANSCRIBE REPLY RETRACT REOPEN TRANSCRIBE REPLY RELEASE_TOOLS SETTLE"),
        (
            35,
            SPEECH,
            {},
            "TRANSCRIBE REPLY RELEASE_TOOLS LISTEN RETRACT TRANSCRIBE REPLY RELEASE_TOOLS SETTLE",
        ),
        (35, "m" * 15, {}, "TRANSCRIBE REPLY RELEASE_TOOLS LISTEN DROP SETTLE"),
        (
            35,
            SPEECH,
            {"reply": 10},
            "TRANSCRIBE REPLY RELEASE_TOOLS SETTLE LISTEN TRANSCRIBE REPLY RELEASE_TOOLS SETTLE",
        ),
        (
            50,
            SPEECH,
            {},
            "TRANSCRIBE REPLY RELEASE_TOOLS SETTLE LISTEN INTERRUPT TRANSCRIBE REPLY RELEASE_TOOLS SETTLE",
        ),
    ],
)
def test_what_follows_a_pause(pause, then, options, expected):
    assert names(play(SPEECH + quiet(pause) + then + quiet(60), **options)) == f"LISTEN {expected}"


@pytest.mark.parametrize(
    ("sound", "words", "interrupts_at"),
    [
        ("aaaaw" + SPEECH, "Wait", 5),
        ("kkkaa" + SPEECH, "Stop", 5),
        ("k" * 12, "A cough", None),
        (SPEECH, "Ah well", 18),
        ("u" * 22, "Uh-huh.", None),
        ("u" * 30, "Yeah, but how?", 24),
        ("a" * 15 + "f" * 10, "Yeah.", None),
        ("u" * 15, "I heard.", None),
        ("u" * 15, "Hello?", 20),
        ("u" * 7, "Hold on.", None),
        ("u" * 10, "Hold on.", 15),
        ("aaaappaaaa", "Blue.", 15),
        ("aaaappaaaa", "Yes.", None),
        (("aaa" + "~" * 8) * 3, "Softly", 23),
        ("p" * 10 + "~" * 20, "January.", None),
        (("aaa" + quiet(8)) * 3, "Uh-huh.", None),
        ("m" * 60, "Muffled", 40),
        ("a" * 10, "No.", 15),
        ("a" * 16, "Uh-huh.", None),
        ("p" * 10, "I'm going to get a little bit of it.", None),
        ("m" * 25, "Never asked for", None),
    ],
)
def test_what_interrupts_a_reply(sound, words, interrupts_at):
    moves = dict(play(sound + quiet(30), words=words, busy=999))
    assert moves.get("INTERRUPT") == interrupts_at
    assert ("REPLY" in moves) == (interrupts_at is not None)


def test_a_yeah_that_outlasts_the_reply_is_an_answer():
    assert names(play("a" * 10 + quiet(10), words="Yeah.", busy=8)) == "LISTEN TRANSCRIBE REPLY"


def test_a_reply_that_was_stopped_by_a_noise_goes_on():
    assert (
        names(play(SPEECH + quiet(9), words="", busy=999))
        == "LISTEN INTERRUPT TRANSCRIBE RESUME RELEASE_TOOLS SETTLE"
    )


@pytest.mark.parametrize("slow", [0, 20])
def test_speech_past_the_limit_is_the_next_turn_with_nothing_between(slow):
    moves = play("a" * 160, max_seconds=2, slow=slow)
    assert names(moves).startswith("LISTEN TRANSCRIBE REPLY RELEASE_TOOLS SETTLE LISTEN")


RUNS = st.lists(st.tuples(st.sampled_from(sorted(SOUNDS)), st.integers(1, 50)), max_size=25)


@given(
    RUNS,
    st.sampled_from([None, 0.0, 0.1, 1.0]),
    st.sampled_from(["", "Yeah", "And", "No"]),
    st.integers(0, 30),
)
def test_every_utterance_and_every_reply_is_resolved_once(runs, verdict, words, slow):
    script = "".join(sound * count for sound, count in runs) + quiet(300)
    utterance, reply = "none", "none"
    steps = {
        "LISTEN": ({"none"}, "open"),
        "TRANSCRIBE": ({"open"}, "ended"),
        "REOPEN": ({"ended", "none"}, "open"),
        "DROP": ({"open", "ended"}, "none"),
        "REPLY": ({"ended"}, "none"),
        "RESUME": ({"ended"}, "none"),
    }
    replies = {
        "REPLY": ({"none"}, "held"),
        "RESUME": ({"none"}, "held"),
        "RELEASE_TOOLS": ({"held"}, "released"),
        "SETTLE": ({"released"}, "none"),
        "RETRACT": ({"held", "released"}, "none"),
        "INTERRUPT": ({"none"}, "none"),
    }
    for name, _ in play(script, verdict, words, busy=40, slow=slow, max_seconds=4):
        for table, state in ((steps, utterance), (replies, reply)):
            assert name not in table or state in table[name][0], name
        utterance, reply = steps.get(name, (0, utterance))[1], replies.get(name, (0, reply))[1]
    assert (utterance, reply) == ("none", "none")


@pytest.mark.parametrize("seed", range(20))
def test_any_order_of_inputs_keeps_the_promises_made_to_the_owner(seed):
    """Verdicts and words come late, twice or never, and the agent starts and stops at any time."""
    random, taker = Random(seed), TurnTaker(PACING, 3)
    asked, ended, is_open, awaits_words, window, busy = 0, 0, False, False, SOUNDS["."], False
    for _ in range(2000):
        if random.random() < 0.1:
            window, busy = SOUNDS[random.choice([*SOUNDS, *"......"])], random.random() < 0.6
        verdict, words = random.choice([None, 0.0, 0.2, 1.0]), random.choice(["", "Yeah", "And", "No"])
        inputs = taker.hear(window, busy), taker.judged(asked, verdict), taker.transcribed(words, busy)
        for move in random.choices([*inputs, taker.settle()], [80, 10, 9, 1])[0]:
            if move is Move.LISTEN:
                assert not is_open
                assert ended <= taker.utterance_start < taker.now  # no audio belongs to two utterances
            elif move is Move.JUDGE:
                assert is_open and taker.callers_turn
                asked = taker.now
            elif move in (Move.REPLY, Move.RESUME):
                assert awaits_words and not taker.callers_turn
            elif move in (Move.INTERRUPT, Move.RETRACT):
                assert taker.callers_turn
            if move in (Move.LISTEN, Move.REOPEN, Move.TRANSCRIBE, Move.DROP, Move.REPLY, Move.RESUME):
                ended = taker.now if is_open else ended
                is_open, awaits_words = move in (Move.LISTEN, Move.REOPEN), move is Move.TRANSCRIBE
        assert taker.listening == is_open
        assert 1 <= taker.score_at - taker.now <= 5
        assert not is_open or (taker.now - taker.utterance_start) * 32 <= 3008 + PACING.max_silence_ms


def test_lengths_need_not_be_whole_windows():
    taker = TurnTaker(Pacing(judge_after_ms=50, no_verdict_silence_ms=500), 60)
    moves = [(move, taker.now) for sound in SPEECH + quiet(30) for move in taker.hear(SOUNDS[sound], False)]
    assert moves[1:] == [(Move.JUDGE, len(SPEECH) + 2), (Move.TRANSCRIBE, len(SPEECH) + 16)]


def test_words():
    assert all(
        map(
            is_backchannel,
            ["Mm-hmm.", "Uh-huh", "Mhm, okay.", "Oh, I see.", "Thank you.", "Alright", "Yes", ""],
        )
    )
    assert not any(map(is_backchannel, ["No.", "Wait", "Okay, stop.", "Hey!", "7", "Hello?"]))
    assert all(map(is_objection, ["No, no.", "Hang on!", "Oh, sorry?"]))
    assert not any(map(is_objection, ["I know.", "That her.", "Oh, hello.", "I'm sorry.", "Nothing", ""]))
    assert all(map(ends_mid_sentence, ["A table for.", "I tried, but...", "It was, um", "First,"]))
    assert not any(map(ends_mid_sentence, ["What is it for?", "A tomato.", "Cancel my order.", ""]))
