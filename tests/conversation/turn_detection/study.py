"""The figures in docs/turn-taking.md: `python -m tests.conversation.turn_detection.study`.

The thresholds were chosen on the `--tuning` speakers and phrases, and are reported on the others.
"""

import argparse
from pathlib import Path
from typing import NamedTuple

import numpy as np
import soxr

from antiphon.audio import LISTEN_RATE, SPEAK_RATE
from antiphon.conversation.turn_detection.turn_taking import Move, Pacing
from tests import recordings, support
from tests.conversation.turn_detection import replay as r
from tests.conversation.turn_detection.voices import MONTHS, bounds, hesitating, hum, say

PAUSES = (0.4, 0.6, 0.9, 1.2)  # seconds, put at each phrase's comma
PLAIN = Pacing(no_verdict_silence_ms=512, rejoin_ms=0, max_silence_ms=0)
OVER_AT = 2.0  # seconds into the reply
OBJECTIONS = (
    "Wait, stop.",
    "Stop.",
    "No, not that one.",
    "Hold on a second.",
    "Sorry, say that again?",
    "Hello?",
)


class Split(NamedTuple):
    readers: tuple[str, ...]
    coughers: tuple[str, ...]
    callers: tuple[str, ...]  # sides of Switchboard calls
    voices: tuple[str, ...]
    listeners: tuple[str, ...]  # more voices, which say only backchannels
    seeds: range
    phrases: tuple[str, ...]


TUNING = Split(
    ("1688", "2033", "367"),
    ("1", "2", "3", "5"),
    ("sw2249-A", "sw2258-B", "sw2411-A", "sw2485-A", "sw2735-B", "sw4193-A"),
    ("af_heart", "am_adam", "bf_emma"),
    (
        *("af_alloy", "af_jessica", "af_nicole", "af_river", "am_echo", "am_fenrir", "am_onyx", "am_santa"),
        *("bf_isabella", "bm_daniel", "bm_lewis"),
    ),
    range(6),
    (
        "Cancel my order, confirmation emails.",
        "I would like to book a table for, four people tonight.",
        "Can you send it to, my office instead?",
        "My account number is, four five seven one.",
        "I was wondering whether, you ship to Canada.",
        "What is the price of the, larger blue one?",
        "I need a flight to Boston and, a hotel near the airport.",
        "Could you tell me, when the store opens?",
        "The problem is that, the screen stays black.",
        "Please change the delivery to, Friday morning.",
        "I tried to log in but, it rejected my password.",
        "How do I get from the station to, your office?",
    ),
)
HELD_OUT = Split(
    ("1998", "2414", "533"),
    ("4", "6", "7"),
    ("sw2254-A", "sw2297-A", "sw2432-A", "sw2606-B", "sw2762-A"),
    ("af_bella", "am_michael", "bm_george", "af_sarah"),
    (
        *("af_aoede", "af_kore", "af_nova", "af_sky", "am_eric", "am_liam", "am_puck", "bf_alice", "bf_lily"),
        *("bm_fable", "ljspeech"),
    ),
    range(10, 30),
    (
        "I want to return the, jacket that I bought last week.",
        "Do you have anything, cheaper than that?",
        "Please move my appointment to, next Tuesday.",
        "The last four digits are, nine two six three.",
        "I am calling because, my package never arrived.",
        "Is there a discount for, students or teachers?",
        "We would need two rooms and, a parking space.",
        "Can I pay with, a different card?",
        "It worked yesterday but, today it will not start.",
        "Tell me more about the, premium plan.",
        "My new address is, twelve Harbour Street.",
        "What happens if I, miss the deadline?",
        "I think I would prefer the, one with the longer warranty.",
        "Could you check if, the red one is in stock?",
        "Remind me to call my, sister at five.",
        "How long does it take to, get a refund?",
    ),
)


def read_speech(split):
    files = sorted(support.SPEECH_DIR.glob("*.flac"))
    return [recordings.read(file) for file in files if file.name.split("-")[0] in split.readers]


def phrases(split):
    count = len(split.voices)
    return [
        hesitating(text, split.voices[i % count], PAUSES[(i + i // count) % len(PAUSES)])
        for i, text in enumerate(split.phrases)
    ]


def report_turns(name, clips, **options):
    delays, split, talked_over = [], 0, 0
    for clip in clips:
        moves = r.replay(r.microphone(clip, after=3), **options)
        delays.append(r.times(moves, Move.REPLY)[-1] - r.LEAD_SECONDS - bounds(clip)[1] / LISTEN_RATE)
        split += len(r.times(moves, Move.SETTLE)) > 1
        talked_over += len(r.times(moves, Move.REPLY)) > 1
    median, p90 = np.percentile(delays, [50, 90]) * 1000
    print(
        f"{name}: {len(clips)} turns, median {median:.0f} ms, p90 {p90:.0f} ms, {split} split, "
        f"{talked_over} with a reply begun too early",
        flush=True,
    )


def report_interruptions(name, clips, reply, echo=None):
    delays, plain, by_words = [], 0, 0
    for clip in clips:
        heard = r.microphone(clip[: 2 * LISTEN_RATE], OVER_AT, 0.6)
        heard = r.with_echo(heard, reply, *echo) if echo else heard
        moves = r.replay(
            heard, reply, judge=r.no_verdict, transcribe=r.default_recogniser, until=Move.INTERRUPT
        )
        by_words += bool(set(r.times(moves, Move.TRANSCRIBE)) & set(r.times(moves, Move.INTERRUPT)))
        began = OVER_AT + (bounds(clip)[0] / LISTEN_RATE if clip.any() else 0)
        delays += [(at - began) * 1000 for at in r.times(moves, Move.INTERRUPT)]
        plain += bool(r.replay(heard, judge=r.no_verdict, until=Move.LISTEN))
    within = ", ".join(f"{sum(delay <= limit for delay in delays)} within {limit} ms" for limit in (300, 700))
    timing = (
        f" (median {np.median(delays):.0f} ms, {within}, range {min(delays):.0f} to {max(delays):.0f})"
        if delays
        else ""
    )
    print(
        f"{name}: {len(delays)} of {len(clips)} interrupt{timing}, {by_words} by their words; "
        f"{plain} on voice activity alone",
        flush=True,
    )


def turns(split, args):
    for name, clips in (("Read speech", read_speech(split)), ("Phrases with a pause", phrases(split))):
        report_turns(name, clips, transcribe=r.default_recogniser, verdict_seconds=args.verdict_ms / 1000)
        report_turns(f"{name}, without the model", clips, judge=r.no_verdict)
        report_turns(f"{name}, plain 500 ms", clips, judge=r.no_verdict, pacing=PLAIN)


def interruptions(split, args):
    reply = soxr.resample(say(MONTHS, "ljspeech"), LISTEN_RATE, SPEAK_RATE)
    report_interruptions("Read speech", read_speech(split), reply)
    report_interruptions("Phrases", phrases(split), reply)
    report_interruptions("Both, with echo", read_speech(split) + phrases(split), reply, (-20, 0.12))
    report_interruptions("Objections", [say(text, v) for text in OBJECTIONS for v in split.voices], reply)
    if args.backchannels:
        files = [f for f in sorted(args.backchannels.rglob("*.wav")) if f.parent.name in split.callers]
        report_interruptions("Recorded backchannels", [recordings.read(file) for file in files], reply)
    for text in ("Uh-huh.", "Yeah."):
        report_interruptions(text, [say(text, voice) for voice in split.voices + split.listeners], reply)
    report_interruptions("Hums", [hum(seed) for seed in split.seeds], reply)
    if args.coughs:
        files = [
            f for f in sorted(args.coughs.rglob("*-0[12].wav")) if f.name.split("-")[0] in split.coughers
        ]
        coughs = [recordings.read(file) for file in files]
        report_interruptions("Coughs", coughs, reply)
        report_interruptions("Coughs, with echo", coughs, reply, (-20, 0.12))
    for voice in (*split.voices, "ljspeech"):
        played = soxr.resample(
            np.concatenate([say(text, voice) for text in split.phrases[:1]] * 2), LISTEN_RATE, SPEAK_RATE
        )
        for echo in ((-20, 0.12), (-30, 0.5), (-6, 0.3)):
            report_interruptions(f"Echo of {voice} at {echo}", [recordings.silence(2)], played, echo)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("part", choices=("turns", "interruptions"))
    parser.add_argument("--tuning", action="store_true")
    parser.add_argument("--verdict-ms", type=float, default=60, help="How long the end-of-turn model takes")
    parser.add_argument("--coughs", type=Path, help="A copy of github.com/paulleamy/Cough-Etiquette")
    parser.add_argument("--backchannels", type=Path, help="One of github.com/phiresky/backchannel-prediction")
    args = parser.parse_args()
    (turns if args.part == "turns" else interruptions)(TUNING if args.tuning else HELD_OUT, args)
