"""`antiphon bench speech --peer`: the server and a peer take turns at the same sentences.

A shared host can be twice as fast in one minute as in the next, so separate runs cannot be compared.
"""

import argparse
import asyncio
import itertools
import time
from collections.abc import Iterator
from typing import Any

import numpy as np

from antiphon import audio
from antiphon.bench import corpus
from antiphon.bench.reports import report
from antiphon.bench.reports.report import Report
from antiphon.bench.testbed import Testbed
from antiphon.bench.tts.peers import Peer, open_peer, spoken_samples
from antiphon.errors import Unavailable
from antiphon.models import catalog
from antiphon.models.host import Host


async def measure(args: argparse.Namespace, testbed: Testbed, host: Host) -> Report:
    testbed.progress("Loading the peer")
    try:
        peer = open_peer(catalog.choose_voice([testbed.settings["tts"]]), host, seeded=False)
    except ImportError as error:
        raise Unavailable(f"The peer cannot be loaded: {error}") from None
    made, texts = testbed.report("speech", seconds=args.seconds), corpus.sentences()
    made.environment = report.environment(host.device, [peer.package])
    await _rows(testbed, peer, texts, 1, 0)  # warms up both
    made.tables["beside_peer"] = rows = list[dict[str, Any]]()
    for clients in args.clients:
        testbed.progress(f"Speech over HTTP: {clients} at once, in turns with {peer.name}")
        rows += await _rows(testbed, peer, texts, clients, args.seconds)
    made.notes.append(
        "Each system is timed from text, and counts speech with the silence around each sentence trimmed. "
        f"{peer.name} runs in the benchmark's own process, a sentence at a time."
    )
    return made


async def _rows(
    testbed: Testbed, peer: Peer, texts: Iterator[str], clients: int, seconds: float
) -> list[dict[str, Any]]:
    rounds, until = list[tuple[float, ...]](), time.monotonic() + seconds
    while not rounds or time.monotonic() < until:
        sentences, began_at = list(itertools.islice(texts, clients)), time.perf_counter()
        answers = await asyncio.gather(*(testbed.target.speak(testbed.http, text) for text in sentences))
        answered_at = time.perf_counter()
        clips = [np.concatenate(list(peer.stream(text))) for text in sentences]
        times = answered_at - began_at, time.perf_counter() - answered_at
        ours = spoken_samples(np.frombuffer(each, np.int16) for each in answers)
        rounds.append((ours, spoken_samples(map(audio.to_pcm, clips)), *times))
        await asyncio.sleep(0.02)  # so that a connection which the server has closed meanwhile is noticed
    spoken, taken = np.sum(rounds, 0).reshape(2, 2)
    rates = (spoken / audio.SPEAK_RATE / taken).tolist()
    return [
        {
            "system": system,
            "clients": clients,
            "sentences": len(rounds) * clients,
            "x_real_time": rate,
            "times_the_peer": rate / rates[1],
        }
        for system, rate in zip(("Antiphon", peer.name), rates, strict=True)
    ]
