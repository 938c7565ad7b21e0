"""`antiphon bench stt`: live streams through the engine, then the same speech through a peer."""

import argparse
import asyncio
import dataclasses
import functools
import importlib
import importlib.util
import itertools
import math
import tempfile
import time
from pathlib import Path
from typing import Any

import numpy as np
import uvloop

from antiphon.audio import LISTEN_RATE
from antiphon.bench import corpus, generators
from antiphon.bench.generators import Generators
from antiphon.bench.loading import load_one
from antiphon.bench.reports import report
from antiphon.bench.reports.report import Report, between, milliseconds, positive
from antiphon.bench.stt import callers as stt_callers
from antiphon.bench.stt import clips as stt_clips
from antiphon.bench.stt import peers as stt_peers
from antiphon.bench.stt.callers import Waits, Watched
from antiphon.bench.stt.clips import Clip
from antiphon.engine import interpreter, local
from antiphon.engine.core import Engine
from antiphon.engine.interfaces import Models
from antiphon.engine.ipc import service
from antiphon.engine.kinds import Kind
from antiphon.engine.scheduling.tuning import BATCH_SECONDS, Tuning
from antiphon.engine.streams.transcribing import PARTIAL_SECONDS
from antiphon.models import catalog
from antiphon.models.common import cpu
from antiphon.models.host import Host
from antiphon.models.loading import load_detector

_STREAMS = {"cpu": [1, 2], "cuda": [1, 256, 1500]}
_FILES = {"cpu": (2, 15), "cuda": (32, 600)}  # how many at once, and the seconds of each
_MADE_CLIPS = 8
_BEHIND_MS = 1000 * stt_callers.FRAME_SECONDS / 2  # for one frame in a hundred


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("--stt", metavar="PROVIDER/MODEL", help="Default: the one that `serve` would load.")
    add("--streams", type=positive, nargs="+", metavar="N", help="Default: 1 2; on a GPU 1 256 1500.")
    source = parser.add_mutually_exclusive_group().add_argument
    source("--audio", type=Path, metavar="FOLDER", help="Recordings, listed in its transcripts.tsv.")
    source("--tts", metavar="PROVIDER/MODEL", help="Makes the speech when there is no --audio.")
    add("--clips", type=positive, metavar="N", help=f"Utterances. Default: all of --audio, or {_MADE_CLIPS}.")
    add("--seeded", action="store_true", help="Use the model's shapes with random weights and no download.")
    add(
        "--max-load",
        type=between(0.01, 1),
        metavar="SHARE",
        help="Refuse callers past this load, as `serve` does.",
    )
    add("--no-peer", action="store_true", help="Time Antiphon alone.")
    report.add_stand_in_flag(parser)
    report.add_json_flag(parser)


def run(args: argparse.Namespace, host: Host) -> None:
    uvloop.run(measure(args, host)).show(args.json)


async def measure(args: argparse.Namespace, host: Host) -> Report:
    streams = args.streams or _STREAMS[host.device]
    host = dataclasses.replace(host, max_streams=max(streams))
    named, made_up = _named("stt", args.stt), args.seeded or args.stand_in
    source, clips = await _speech(args, host, made_up)
    if args.stand_in:
        host = dataclasses.replace(host, device="cpu")
        loaded = importlib.import_module("antiphon.bench.stand_in").load(host, named, args.stand_in, False)
        [(model_id, model)], detector = loaded.stt.items(), loaded.vad
        spec = catalog.MODELS[model_id]
    else:
        spec, model = await load_one("stt", named, host, args.seeded)
        detector = load_detector(host)
    device = "cuda" if args.stand_in else model.device
    tuning = Tuning(BATCH_SECONDS[device])

    runs, cores, notes, peer = [], [], [], stt_peers.PEERS.get(spec.provider)
    async with generators.start(generators.usual_count(max(streams)), stt_callers.__name__) as pool:
        for callers in streams:
            host.report(f"Streaming {callers} at once")
            waits = Waits()
            models = Models(stt={spec.id: Watched(model, waits)}, vad=detector)
            with local.running(models, tuning) as (engine, _):
                engine.admission.max_load = args.max_load or math.inf
                cores.append(await _stream(engine, pool, clips, callers, waits))
            runs.append(("Antiphon", callers, waits))
            if (late := milliseconds(waits.lateness, 99) or 0) > _BEHIND_MS:
                notes.append(
                    f"The generator fell behind at {callers} streams: 1% of frames left over {late:.0f} ms "
                    "late, and that row understates the waits."
                )
    tables = {"partials": [_partials(*run[1:], used) for run, used in zip(runs, cores, strict=True)]}
    host.report("Transcribing files")
    with local.running(Models(stt={spec.id: model}, vad=detector), tuning) as (engine, _):
        tables["files"] = [await _files(engine, clips, *_FILES[device])]
    if host.device == "cuda":
        tables["memory"] = [_gpu_memory()]

    if not peer:
        notes.append(f"No peer was timed: there is none for {spec.provider}.")
    elif not (args.no_peer or args.stand_in):
        host.report(f"Transcribing with {peer.package}")
        try:
            runs.insert(0, (peer.package, 1, stt_peers.measure(spec, host, clips, args.seeded)))
            notes.append(
                f"{peer.package} does not stream: it is given each utterance whole at `stop`, one at a time."
            )
        except ImportError as error:
            notes.append(f"No peer was timed: {error}")
    scorable = importlib.util.find_spec("jiwer") is not None
    if args.stand_in:
        notes.append(args.stand_in.note)
    elif args.seeded:
        notes.append("Seeded weights recognise nothing, but emit about as many tokens as speech does.")
    elif not scorable:
        notes.append("Counting word errors needs `pip install jiwer`.")
    finals = [_finals(*each, scored=scorable and not made_up) for each in runs]

    settings = {
        "model": spec.id,
        "weights": "none" if args.stand_in else "seeded" if args.seeded else "real",
        **({"gpu": str(args.stand_in)} if args.stand_in else {}),
        "speech": source,
        "clips": len(clips),
        "mean_clip_seconds": sum(clip.seconds for clip in clips) / len(clips),
    }
    environment = report.environment(host.device, [peer.package] if peer else [])
    return Report("stt", environment, settings, {"finals": finals, **tables}, notes)


async def _stream(engine: Engine, pool: Generators, clips: list[Clip], callers: int, waits: Waits) -> float:
    """Returns the cores that the engine's process used meanwhile."""
    [model] = engine.models.stt
    await local.attach(engine).transcribe(model, [clips[0].pcm])  # the scheduler learns what its stages cost
    interpreter.tune_for_engine()
    cpu.reserve_heap(callers)
    with tempfile.TemporaryDirectory(prefix="antiphon-") as folder:
        async with service.listening(engine, socket := f"{folder}/engine"):
            began_at, used = time.monotonic(), time.process_time()
            placed = engine.admission.max_load < math.inf
            work = functools.partial(stt_callers.speak, socket, model, clips, callers, placed)
            for share in await pool.share(work, range(callers)):
                waits.add(share)
            waits.shed = engine.loop.shed_partials
            return (time.process_time() - used) / (time.monotonic() - began_at)


async def _files(engine: Engine, clips: list[Clip], count: int, seconds: int) -> dict[str, Any]:
    """Recordings of the clips end to end, from samples in memory to text, with voice activity."""
    [model], client = engine.models.stt, local.attach(engine)
    joined = np.concatenate([np.pad(clip.pcm, (0, LISTEN_RATE // 3)) for clip in clips])
    # Blocks of a second, as a decoder gives them.
    blocks = np.resize(joined, (seconds + count, LISTEN_RATE))
    await client.transcribe(model, [clips[0].pcm])  # the scheduler learns what its stages cost
    began_at = time.perf_counter()
    await asyncio.gather(*(client.transcribe(model, blocks[i : i + seconds]) for i in range(count)))
    return {
        "files": count,
        "seconds_each": seconds,
        "x_real_time": count * seconds / (time.perf_counter() - began_at),
    }


def _named(kind: Kind, name: str | None) -> list[str]:
    return [catalog.find(kind, name).id] if name else []


async def _speech(args: argparse.Namespace, host: Host, made_up: bool) -> tuple[str, list[Clip]]:
    count = args.clips or _MADE_CLIPS
    if args.audio:
        return str(args.audio), stt_clips.recorded(args.audio, args.clips)
    if made_up and not args.tts:
        return "the start-up check's clip", stt_clips.bundled(count)
    spec, model = await load_one("tts", _named("tts", args.tts), dataclasses.replace(host, max_streams=1))
    async with local.run(Models(tts={spec.id: model})) as engine:
        texts = list(itertools.islice(corpus.sentences(), count))
        return f"synthesised by {spec.id}", await stt_clips.synthesised(engine, spec.id, texts)


def _finals(system: str, streams: int, waits: Waits, scored: bool) -> dict[str, Any]:
    said, heard = [clip.text for clip, _ in waits.heard], [text for _, text in waits.heard]
    return {
        "system": system,
        "streams": streams,
        "utterances": len(waits.finals),
        "refused": len(waits.refusals),
        "refusal_p95_ms": milliseconds(waits.refusals, 95),
        "final_p50_ms": milliseconds(waits.finals, 50),
        "final_p95_ms": milliseconds(waits.finals, 95),
        "word_errors_percent": 100 * stt_clips.word_error_rate(said, heard) if scored and said else None,
    }


def _partials(streams: int, waits: Waits, cores: float) -> dict[str, Any]:
    due = len(waits.partials) + waits.shed
    on_time = sum(lag <= PARTIAL_SECONDS for lag in waits.partials)
    return {
        "streams": streams,
        "due_per_audio_second": due / (len(waits.lateness) * stt_callers.FRAME_SECONDS or 1),
        "lag_p50_ms": milliseconds(waits.partials, 50),
        "lag_p99_ms": milliseconds(waits.partials, 99),
        "on_time_percent": 100 * on_time / due if due else None,
        "sent_late_p99_ms": milliseconds(waits.lateness, 99),
        "engine_cores_used": cores,
    }


def _gpu_memory() -> dict[str, Any]:
    import torch

    free, total = torch.cuda.mem_get_info()
    return {"gpu_in_use_gib": (total - free) / 2**30}
