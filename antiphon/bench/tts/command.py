"""`antiphon bench tts`: throughput and time to the first sound, through the engine and through a peer."""

import argparse
import asyncio
import itertools
import time
from collections.abc import Sequence
from typing import Any

import numpy as np
import uvloop

from antiphon import audio
from antiphon.bench import corpus
from antiphon.bench.loading import load_one
from antiphon.bench.reports import report
from antiphon.bench.reports.report import Report, milliseconds, positive
from antiphon.bench.tts.peers import Peer, open_peer, phonemise, spoken_samples
from antiphon.bench.tts.silence import Filtered
from antiphon.engine import local
from antiphon.engine.interfaces import Models, Pcm, Synthesiser
from antiphon.engine.ipc.client import EngineClient
from antiphon.engine.streams.trimming import AUDIBLE
from antiphon.errors import Unavailable
from antiphon.models import catalog
from antiphon.models.catalog import Voice
from antiphon.models.host import Host
from antiphon.models.text import Script

_BATCHES = {"cpu": [1, 8], "cuda": [1, 8, 32, 64]}
_REPLIES = {"cpu": 5, "cuda": 100}
_GPU_BATCHES_TIMED = 40
_UNCAPPED_SECONDS = 600.0  # the engine's cap on a batch's duration would hold it below the size asked for
_WAITING_BATCHES = 3  # of sentences in the engine at once, so that each stage finds a full batch


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("--tts", metavar="PROVIDER/MODEL", help="Default: the one that `serve` would load.")
    add("--voice", help="Default: the model's first.")
    add("--batch", type=positive, nargs="+", metavar="N", help="Default: 1 8, and on a GPU also 32 64.")
    add(
        "--count",
        type=positive,
        metavar="N",
        help="Sentences per batch size. Default: 8; 40 batches on a GPU.",
    )
    add("--replies", type=positive, metavar="N", help="Timed to their first sound. Default: 5; 100 on a GPU.")
    add(
        "--seeded", action="store_true", help="Use random weights of the real shapes, which need no download."
    )
    add("--no-peer", action="store_true", help="Time Antiphon alone.")
    report.add_json_flag(parser)


def run(args: argparse.Namespace, host: Host) -> None:
    uvloop.run(measure(args, host)).show(args.json)


async def measure(args: argparse.Namespace, host: Host) -> Report:
    voice, model = await _load(args, host)
    peer, notes, texts = None, [], corpus.sentences()
    if not args.no_peer:
        host.report("Loading the peer")
        try:
            peer = open_peer(voice, host, args.seeded)
            list(peer.stream("This warms it up."))
        except (Unavailable, ImportError) as error:
            notes.append(f"No peer was timed: {error}")

    throughput = []
    for index, batch in enumerate(args.batch or _BATCHES[host.device]):
        count = args.count or (max(8, batch) if host.device == "cpu" else _GPU_BATCHES_TIMED * batch)
        host.report(f"Speaking {count} sentences at batch {batch}")
        sentences = list(itertools.islice(texts, count))
        throughput.append(await _throughput(model, voice, sentences, batch))
        if peer and index == 0:
            host.report(f"Speaking them with {peer.name}")
            throughput.insert(0, _peer_throughput(peer, sentences))

    host.report("Timing the first sound of replies")
    replies = list(itertools.islice(texts, args.replies or _REPLIES[host.device]))
    first_sound = await _first_sounds(model, voice, peer, replies)
    settings = {
        "model": voice.spec.id,
        "model_device": model.device,
        "weights": "seeded" if args.seeded else "real",
        "voice": voice.name,
        "speed": voice.speed,
        "raised_limits": "for throughput, batches are not capped in duration",
    }
    notes += [
        "Throughput starts from phonemes. 'x real time' counts speech with the silence around each sentence "
        "trimmed, by one rule for both systems; 'x untrimmed' counts all that the model made.",
        "First sound starts from text. 'ready' is when audio first arrives; 'audible' adds the silence that "
        "it begins with. A peer speaks a sentence whole, where Antiphon may cut a first clause.",
    ]
    environment = report.environment(host.device, [peer.package] if peer else [])
    return Report("tts", environment, settings, {"throughput": throughput, "first_sound": first_sound}, notes)


async def _load(args: argparse.Namespace, host: Host) -> tuple[Voice, Synthesiser]:
    named = [catalog.find("tts", args.tts).id] if args.tts else []
    if args.voice:
        named = [catalog.choose_voice(named or list(catalog.VOICE_MODELS), voice=args.voice).spec.id]
    spec, model = await load_one("tts", named, host, args.seeded)
    return catalog.choose_voice([spec.id], voice=args.voice), model


async def _throughput(
    model: Synthesiser, voice: Voice, sentences: Sequence[str], batch: int
) -> dict[str, Any]:
    made, waiting = [], iter([phonemise(voice, text) for text in sentences])

    def count(pcm: Pcm) -> Pcm:
        made.append(len(pcm))
        return pcm

    async def caller(engine: EngineClient) -> int:
        samples = 0
        for pieces in waiting:
            with engine.speak(voice.spec.id, voice.name, voice.speed, live=False) as speech:
                for phonemes in pieces:
                    speech.say(phonemes, 0)
                speech.finish()
                samples += sum([len(chunk.pcm) // 2 async for chunk in speech])
        return samples

    models = Models(tts={voice.spec.id: Filtered(model, count)})
    async with local.run(models, batch_seconds=_UNCAPPED_SECONDS, max_batch_rows=batch) as engine:
        started = time.perf_counter()
        spoken = await asyncio.gather(*(caller(engine) for _ in range(_WAITING_BATCHES * batch)))
        seconds = time.perf_counter() - started
        [status] = await engine.inspect()
    busiest = max(status.stages.values(), key=lambda stage: stage.seconds)
    rates = _rates(len(sentences), sum(spoken), sum(made), seconds)
    return {"system": "Antiphon", "batch": batch, "mean_batch": busiest.jobs / busiest.batches, **rates}


def _peer_throughput(peer: Peer, sentences: Sequence[str]) -> dict[str, Any]:
    started = time.perf_counter()
    clips = [np.concatenate(list(peer.stream(text))) for text in sentences]
    seconds = time.perf_counter() - started
    spoken = spoken_samples(map(audio.to_pcm, clips))
    rates = _rates(len(sentences), spoken, sum(map(len, clips)), seconds)
    return {"system": peer.name, "batch": 1, "mean_batch": 1.0, **rates}


def _rates(sentences: int, spoken: int, made: int, seconds: float) -> dict[str, Any]:
    return {
        "sentences": sentences,
        "speech_seconds": spoken / audio.SPEAK_RATE,
        "x_real_time": spoken / audio.SPEAK_RATE / seconds,
        "x_untrimmed": made / audio.SPEAK_RATE / seconds,
    }


class Stopwatch:
    """Follows a listener who plays each chunk of a reply as soon as it can be played."""

    def __init__(self) -> None:
        self.ready: list[float] = []
        self.audible: list[float] = []

    def start(self) -> None:
        self._started, self._played_until = time.perf_counter(), 0.0

    def hears(self, pcm: Pcm) -> bool:
        now = time.perf_counter() - self._started
        if not self._played_until:
            self.ready.append(now)
        begins, loud = max(now, self._played_until), (pcm > AUDIBLE) | (pcm < -AUDIBLE)
        self._played_until = begins + len(pcm) / audio.SPEAK_RATE
        if loud.any():
            self.audible.append(begins + loud.argmax() / audio.SPEAK_RATE)
        return bool(loud.any())

    def row(self, system: str) -> dict[str, Any]:
        return {
            "system": system,
            "replies": len(self.audible),
            "ready_p50_ms": milliseconds(self.ready, 50),
            "ready_p95_ms": milliseconds(self.ready, 95),
            "audible_p50_ms": milliseconds(self.audible, 50),
            "audible_p95_ms": milliseconds(self.audible, 95),
        }


async def _first_sounds(
    model: Synthesiser, voice: Voice, peer: Peer | None, replies: Sequence[str]
) -> list[dict[str, Any]]:
    ours, theirs = Stopwatch(), Stopwatch()
    async with local.run(Models(tts={voice.spec.id: model})) as engine:
        for text in replies:
            ours.start()
            script = Script(voice, live=True)
            first = (script.feed(text) or script.finish())[0]
            # Only the first piece is sent, and it is heard out, so that the next turn finds the device idle.
            with engine.speak(voice.spec.id, voice.name, voice.speed, live=True) as speech:
                speech.say(first.phonemes, 0)
                speech.finish()
                heard = False
                async for chunk in speech:
                    heard = heard or ours.hears(np.frombuffer(chunk.pcm, np.int16))
            if peer:
                theirs.start()
                heard = False
                for samples in peer.stream(text):
                    heard = heard or theirs.hears(audio.to_pcm(samples))
    return [*([theirs.row(peer.name)] if peer else []), ours.row("Antiphon")]
