"""`antiphon bench interfaces`: each kind of request with one word and with the most that it may hold."""

import argparse
import functools
import itertools
from collections.abc import Iterator
from typing import Any

import aiohttp
import grpc
import numpy as np

from antiphon.audio import LISTEN_RATE
from antiphon.bench import corpus
from antiphon.bench.clients import Outcome, repeat
from antiphon.bench.reports.report import Report, between, positive, wait_percentiles
from antiphon.bench.requests import Client, Listener, Speaker
from antiphon.bench.stt import clips as stt_clips
from antiphon.bench.testbed import Testbed
from antiphon.control.limits import Limits
from antiphon.engine.interfaces import Pcm

_LIMITS = Limits.model_validate({})
_WORD = LISTEN_RATE * 6 // 10  # samples
_UPLOAD_SECONDS = _LIMITS.upload_bytes // (2 * LISTEN_RATE) - 1  # as WAV

# Each with its most characters, or seconds.
SPEAKERS: dict[str, tuple[Speaker, float]] = {
    "speech": (Client.speech, _LIMITS.speech_chars),
    "openai-speech": (Client.openai_speech, _LIMITS.openai_speech_chars),
    "grpc-synthesize": (Client.synthesize, _LIMITS.synthesis_chars),
}
LISTENERS: dict[str, tuple[Listener, float]] = {
    "openai-transcription": (Client.openai_transcription, _UPLOAD_SECONDS),
    "grpc-transcribe": (Client.transcribe, _LIMITS.transcription_seconds),
    "grpc-converse": (Client.converse, _LIMITS.max_utterance_seconds),
}


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add, names = parser.add_argument, [*SPEAKERS, *LISTENERS]
    add("--only", nargs="+", choices=names, default=names, metavar="NAME", help=f"Of: {', '.join(names)}.")
    add("--clients", type=positive, nargs="+", default=[1, 8], metavar="N", help="Default: 1 8.")
    add("--seconds", type=between(0, 3000), default=2, help="For which requests begin. Default: 2.")
    add("--scale", type=between(0.01, 1), default=1, help="Of the large inputs, 0.01 to 1. Default: 1.")


async def measure(args: argparse.Namespace, testbed: Testbed) -> Report:
    made, rows = testbed.report("interfaces", seconds=args.seconds, scale=args.scale), []
    options = [("grpc.enable_http_proxy", 0)]
    async with (
        aiohttp.ClientSession(
            connector=aiohttp.TCPConnector(limit=0), timeout=aiohttp.ClientTimeout()
        ) as http,
        grpc.aio.insecure_channel(testbed.target.grpc, options) as channel,
    ):
        client = Client(testbed.target, http, channel)
        for name in args.only:
            if name.startswith("grpc") and not testbed.target.grpc:
                made.notes.append(f"{name} is timed only on a server that bench starts.")
                continue
            ask, most = (SPEAKERS | LISTENERS)[name]
            for size, clients in itertools.product((0, round(most * args.scale)), args.clients):
                label = f"{size:,} {'characters' if name in SPEAKERS else 's'}" if size else "one word"
                testbed.progress(f"{name}, {label}: {clients} at once")
                inputs: Iterator[Any] = _texts(size) if name in SPEAKERS else itertools.repeat(_speech(size))
                outcomes = await repeat(functools.partial(ask, client), inputs, clients, args.seconds)
                rows.append({"interface": name, "input": label, "clients": clients, **_figures(outcomes)})
                errors = sorted({each.error for each in outcomes if each.error})
                made.notes += [f"{name}, {label}: {error}" for error in errors[:2]]
    made.tables["requests"] = rows
    return made


def _figures(outcomes: list[Outcome]) -> dict[str, Any]:
    return {
        "requests": len(outcomes),
        "failed": sum(bool(each.error) for each in outcomes),
        "first_p50_ms": wait_percentiles([each.first for each in outcomes])["p50_ms"],
        **wait_percentiles([each.whole for each in outcomes]),
    }


def _texts(characters: int) -> Iterator[str]:
    """Nearly that long, or with 0 a single word."""
    sentences = corpus.sentences(seed=characters)
    while True:
        text = next(sentences)
        while len(text) < characters:
            text += f" {next(sentences)}"
        yield f"{text[: characters - 1].rpartition(' ')[0]}." if characters else text.rpartition(" ")[2]


def _speech(seconds: float) -> Pcm:
    [clip] = stt_clips.bundled(1)
    return np.resize(clip.pcm, round(seconds * LISTEN_RATE)) if seconds else clip.pcm[-_WORD:]
