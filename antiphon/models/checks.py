"""The start-up check: a recogniser must read a known clip, and then reads back each voice."""

import contextlib
import difflib
import hashlib
import importlib.metadata
import os
import re
import time
from pathlib import Path

import numpy as np
import soxr

from antiphon import audio
from antiphon.engine.ipc.client import EngineClient
from antiphon.errors import Unavailable
from antiphon.models import catalog
from antiphon.models.common import processor
from antiphon.models.host import Host
from antiphon.models.text import warm_up
from antiphon.models.text.narration import narrate

CLIP = Path(__file__).parent / "assets" / "check.wav"
CLIP_TEXT = "The morning train leaves from the old station."
PHRASE = "Please bring the blue book to the table."
# Of the words. A broken model gets next to none right; a sound one may miss a couple.
MIN_AGREEMENT = 0.6
REPLY_SECONDS = 7

_PACKAGES = ("antiphon", "torch", "triton", "onnxruntime", "numpy", "espeakng-loader")
# These hold the maths libraries to older instructions, which can change a model's precision.
_INSTRUCTION_LIMITS = ("ONEDNN_MAX_CPU_ISA", "DNNL_MAX_CPU_ISA", "ATEN_CPU_CAPABILITY")


async def check_recogniser(engine: EngineClient, model: str) -> float:
    """Returns the seconds that one utterance took."""
    blocks, began = list(audio.decode(CLIP)), time.monotonic()
    _compare(CLIP_TEXT, await engine.transcribe(model, blocks), "it heard")
    return time.monotonic() - began


async def check_voice(engine: EngineClient, model: str, recogniser: str) -> float:
    """Returns the seconds that a typical reply would take to synthesise."""
    voice = catalog.choose_voice([model])
    warm_up([voice.spec])
    began = time.monotonic()
    chunks = [chunk async for chunk in narrate(engine, voice, PHRASE)]
    seconds = time.monotonic() - began
    spoken = soxr.resample(np.frombuffer(b"".join(chunks), np.int16), audio.SPEAK_RATE, audio.LISTEN_RATE)
    _compare(PHRASE, await engine.transcribe(recogniser, [spoken]), f"{recogniser} heard")
    return seconds * REPLY_SECONDS * audio.LISTEN_RATE / len(spoken)


class KeptResult:
    """Whether a model passed on this machine: an empty file, named after all that could change the result.

    The precision is among them, since it follows from the code, the device and the CPU's instructions.
    """

    def __init__(self, spec: catalog.ModelSpec, host: Host, device: str) -> None:
        # The code too, because a checkout changes while its version does not.
        files = [*host.files(spec).values(), *sorted(Path(__file__).parents[1].rglob("*.py"))]
        facts: list[object] = [spec.id, device, processor.describe()]
        facts += [(path.resolve(), path.stat().st_size, path.stat().st_mtime_ns) for path in files]
        facts += [each.version for name in _PACKAGES for each in importlib.metadata.distributions(name=name)]
        facts += map(os.environ.get, _INSTRUCTION_LIMITS)
        if device == "cuda":
            import torch

            facts.append(torch.cuda.get_device_name())
        self._path = host.cache_dir / "passed-checks" / hashlib.sha256(repr(facts).encode()).hexdigest()

    @property
    def passed(self) -> bool:
        return self._path.exists()

    def keep(self, passed: bool) -> None:
        with contextlib.suppress(OSError):  # with a read-only cache, the check just runs each time
            if passed:
                self._path.parent.mkdir(parents=True, exist_ok=True)
                self._path.touch()
            else:
                self._path.unlink()


def _compare(expected: str, heard: str, who: str) -> None:
    said, got = [re.findall(r"[a-z']+", text.lower()) for text in (expected, heard)]
    if difflib.SequenceMatcher(None, said, got).ratio() < MIN_AGREEMENT:
        raise Unavailable(f"it failed the start-up check: for {expected!r} {who} {heard[:80]!r}")
