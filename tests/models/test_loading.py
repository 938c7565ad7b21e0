import dataclasses

import numpy as np
import pytest

from antiphon.engine import local
from antiphon.engine.interfaces import Models
from antiphon.engine.scheduling.tuning import Tuning
from antiphon.errors import Unavailable
from antiphon.models import catalog, loading
from tests import support

KOKORO, PIPER = "kokoro/82m-v1.0", "piper/ljspeech-medium"


class Hiss:
    """What a voice model with damaged weights sounds like."""

    device = "cpu"

    def speak(self, phonemes, voice, speed):
        yield np.random.default_rng(0).integers(-3000, 3000, 48_000, np.int16)


@pytest.fixture
async def loader(host, monkeypatch):
    """With real models, but for a Kokoro that hisses."""
    models = {name: support.model(name) for name in ("whisper/tiny", PIPER)} | {KOKORO: Hiss()}
    monkeypatch.setattr(loading, "load", lambda spec, host: models[spec.id])
    lines = []
    with local.running(Models(), Tuning()) as (engine, _):
        loader = loading.Loader(engine, dataclasses.replace(host, report=lines.append), cpu_fallback=False)
        await loader.add("stt", ["whisper/tiny"])
        yield loader, engine.models, lines


async def test_a_default_that_fails_its_check_is_skipped_in_one_line(loader):
    loader, models, lines = loader
    await loader.add("tts", [])
    assert list(models.tts) == [PIPER]
    (skipped,) = [line for line in lines if line.startswith("Skipped")]
    assert KOKORO in skipped
    assert "start-up check" in skipped


async def test_a_named_model_that_fails_its_check_stops_the_start(loader):
    loader, models, _ = loader
    with pytest.raises(Unavailable, match=f"{KOKORO}.*start-up check"):
        await loader.add("tts", [KOKORO])
    assert not models.tts


async def test_a_file_in_the_models_folder_wins_and_a_damaged_one_is_explained(host, tmp_path):
    spec = catalog.MODELS[PIPER]
    damaged = tmp_path / spec.repo / spec.files[-1]
    damaged.parent.mkdir(parents=True)
    damaged.write_bytes(b"half a download")
    with local.running(Models(), Tuning()) as (engine, _), pytest.raises(Unavailable, match=PIPER):
        own = dataclasses.replace(host, models_dir=tmp_path, cache_dir=tmp_path)
        await loading.Loader(engine, own, cpu_fallback=False).add("tts", [PIPER])
