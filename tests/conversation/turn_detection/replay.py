"""Plays a recording to the turn taker with the real models, on the recording's own clock."""

import contextlib
import math

import numpy as np
import soxr

from antiphon import audio
from antiphon.audio import LISTEN_RATE
from antiphon.conversation.transport import LISTEN_FORMAT, AudioFormat, Converter
from antiphon.conversation.turn_detection.input_audio import KEPT_WINDOWS, InputAudio
from antiphon.conversation.turn_detection.pacing import Pacing
from antiphon.conversation.turn_detection.turn_taking import Move, TurnTaker
from antiphon.conversation.turn_detection.wording import wording_for
from antiphon.engine.transcripts import SttOptions, spread
from antiphon.models import catalog
from tests import support

MICROPHONE_RATE = 24_000
FRAME_SECONDS = 0.02
LEAD_SECONDS = 0.6
REPLY_SECONDS = 5
PACING = Pacing()
PAGE, PHONE = AudioFormat(MICROPHONE_RATE), AudioFormat(8_000, "mulaw")


def finish(work):
    return support.run_together([work])[0][1]


def smart_turn(pcm):
    return finish(support.model("smart-turn/v3.2").judge(audio.to_samples(pcm)))


def no_verdict(pcm):
    return None


def default_recogniser(pcm, language="en"):
    model, longest = support.model(catalog.PREFERRED["stt"][0]), 20 * LISTEN_RATE
    with contextlib.closing(model.open(SttOptions(language))) as recognition:
        return finish(support.final(recognition, np.frombuffer(pcm, np.int16)[-longest:]))


def any_words(pcm):
    return spread("Some words.", 0, 1)


def microphone(pcm, before=LEAD_SECONDS, after=2.5):
    """`pcm`, which is at LISTEN_RATE, as a page would send it from a quiet room."""
    padded = np.pad(pcm, (round(before * LISTEN_RATE), round(after * LISTEN_RATE)))
    samples = soxr.resample(audio.to_samples(padded), LISTEN_RATE, MICROPHONE_RATE)
    return audio.to_pcm(samples + np.random.default_rng(0).normal(0, 3e-4, len(samples)))


def with_echo(heard, played, decibels=-20, seconds=0.12):
    echo = np.pad(audio.to_samples(played), (round(seconds * MICROPHONE_RATE), len(heard)))[: len(heard)]
    return audio.to_pcm(audio.to_samples(heard) + echo * 10 ** (decibels / 20))


def on_wire(heard, wire):
    """A microphone's audio as the server gets it. A telephone line passes only 300 to 3,400 Hz."""
    if wire == PHONE:
        hertz = np.fft.rfftfreq(len(heard), 1 / MICROPHONE_RATE)
        gain = np.interp(hertz, [200, 300, 3_400, 3_700], [0, 1, 1, 0])
        heard = audio.to_pcm(np.fft.irfft(np.fft.rfft(audio.to_samples(heard)) * gain, len(heard)))
    return Converter(PAGE, wire).convert(heard.tobytes(), last=True)


def replay(
    heard,
    played=None,
    pacing=PACING,
    judge=smart_turn,
    transcribe=any_words,
    verdict_seconds=0.0,
    until=None,
    language="en",
    wire=PAGE,
):
    """The moves with their times. Transcripts are instant. `played` is a reply that begins at time 0."""
    recent, taker = InputAudio(wire.rate), TurnTaker(pacing, 60, wording_for(language))
    states = [support.detector().initial_state]
    moves, answers, turn = [], {}, bytearray()
    plays_until = 0.0
    if played is not None:
        sent = Converter(PAGE, wire).convert(played.tobytes(), last=True)
        recent.echo.play(Converter(wire, PAGE, low_delay=True).convert(sent, last=True), 0)
        plays_until = len(played) / MICROPHONE_RATE

    def make(made):
        nonlocal plays_until
        for move in made:
            moves.append((now, move))
            if move is Move.JUDGE:
                verdict = judge(recent.audio(max(taker.utterance_start, taker.now - KEPT_WINDOWS), taker.now))
                answers["verdict"] = (now + verdict_seconds, taker.judged(taker.now, verdict))
            elif move is Move.TRANSCRIBE:
                turn[:] = recent.audio(taker.utterance_start, taker.now)
                answers["words"] = (now, transcribed())
            elif move is Move.REOPEN:
                answers.pop("words", None)
            elif move in (Move.REPLY, Move.SPEAK):
                plays_until = now + REPLY_SECONDS
            elif move in (Move.INTERRUPT, Move.RETRACT):
                plays_until = now
                recent.echo.stop(recent.end)

    def transcribed():
        yield from taker.transcribed(transcribe(bytes(turn)), now < plays_until)

    converter = Converter(wire, LISTEN_FORMAT, low_delay=True)
    heard, size = on_wire(heard, wire), round(FRAME_SECONDS * wire.rate) * wire.sample_bytes
    for index in range(len(heard) // size):
        now = (index + 1) * FRAME_SECONDS
        recent.append(converter.convert(heard[index * size : (index + 1) * size]))
        if recent.end >= taker.score_at:
            pcm = np.frombuffer(recent.audio(taker.now, recent.end), np.int16)
            [scores] = support.score(support.detector(), [pcm], states)
            for window in recent.describe(scores, now < plays_until):
                make(taker.hear(window, now < plays_until))
        for kind in ("verdict", "words"):
            if answers.get(kind, (math.inf,))[0] <= now + 1e-9:
                make(answers.pop(kind)[1])
        if times(moves, until):
            break
    return moves


def times(moves, wanted):
    return [at for at, move in moves if move is wanted]
