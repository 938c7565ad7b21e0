"""Kitten against KittenTTS, on a stand-in graph with the real one's inputs."""

from pathlib import Path

import numpy as np
import onnx
import onnxruntime
import pytest

from antiphon.audio import to_samples
from antiphon.bench.tts import makers as tts_makers
from antiphon.engine import local
from antiphon.engine.interfaces import Models
from antiphon.engine.scheduling.tuning import Tuning
from antiphon.errors import Unavailable
from antiphon.models import catalog, loading
from antiphon.models.host import Host
from antiphon.models.text import Script
from antiphon.models.text.narration import narrate
from tests import support
from tests.models.tts.kitten_files import GRAPH, lay_out
from tests.prepare import ORACLES_DIR

NANO, MICRO = (catalog.VOICE_MODELS[f"kitten/{size}-0.8"] for size in ("nano", "micro"))
SENTENCES = (Path(__file__).parents[1] / "text" / "sentences.txt").read_text().splitlines()


def test_inputs_and_audio_equal_those_of_kittentts(tmp_path, monkeypatch):
    monkeypatch.syspath_prepend(ORACLES_DIR)
    monkeypatch.setenv("ESPEAK_DATA_PATH", "")  # which importing it sets
    pytest.importorskip("kittenml", reason="needs kittenml, which `python -m tests.prepare` installs")
    host, voice = lay_out(tmp_path, NANO), catalog.choose_voice([NANO.id])
    ours, theirs = loading.load(NANO, host), tts_makers.open_peer(voice, host, seeded=False).model
    script = Script(voice, live=False)
    texts = [piece.phonemes for line in SENTENCES for piece in (*script.feed(line), *script.finish())]
    assert len(set(texts)) >= 50
    for index, text in enumerate(texts):
        name, speed = NANO.voices[index % 8], (0.75, 1.05, 1.5)[index % 3]
        got, wanted = ours.speakers[name].inputs(text, speed), theirs._prepare_inputs(text, name, speed)
        assert got.keys() == wanted.keys()
        for key in wanted:
            np.testing.assert_array_equal(got[key], wanted[key], f"{key} of {text}", strict=True)
        ((chunks, _),) = support.run_together([ours.speak(text, name, speed)])
        np.testing.assert_allclose(
            to_samples(*chunks), theirs.generate_single_chunk(text, name, speed), atol=1e-4
        )


@pytest.mark.parametrize("spec", [NANO, MICRO], ids=lambda spec: spec.id)
async def test_speaks_through_the_engine_in_each_voice_and_at_each_speed(tmp_path, spec):
    model = loading.load(spec, lay_out(tmp_path, spec))

    async def say(name, speed):
        voice = catalog.choose_voice([spec.id], voice=name, speed=speed)
        return b"".join([chunk async for chunk in narrate(client, voice, "It costs $12, Dr. Lee.")])

    with local.running(Models(tts={spec.id: model}), Tuning()) as (engine, _):
        client = local.attach(engine)
        said = {name: await say(name, 1.0) for name in spec.voices}
        faster = await say("Bella", 1.5)
    assert len(set(said.values())) == 8
    samples = [len(pcm) / 2 + 5000 for pcm in (said["Bella"], said["Jasper"], faster)]
    assert samples == pytest.approx([samples[0], samples[0] / 0.8, samples[0] / 1.5], rel=0.01)


def test_beside_a_gpu_it_reports_its_real_device_and_keeps_off_the_main_lane(tmp_path):
    lay_out(tmp_path, NANO)
    lines = []
    model = loading.load(NANO, Host("cuda", tmp_path, tmp_path, report=lines.append))
    if "CUDAExecutionProvider" not in onnxruntime.get_available_providers():
        assert model.device == "cpu"
    assert any("on the CPU" in line for line in lines) == (model.device == "cpu")
    assert next(model.speak("Hi.", "Leo", 1.0)).stage.lane != "main"


@pytest.mark.cuda
def test_runs_on_cuda_where_that_provider_is_installed(tmp_path):
    if "CUDAExecutionProvider" not in onnxruntime.get_available_providers():
        pytest.skip("needs onnxruntime-gpu")
    on_cpu = loading.load(NANO, lay_out(tmp_path, NANO))
    on_gpu = loading.load(NANO, Host("cuda", tmp_path, tmp_path))
    assert on_gpu.device == "cuda"
    got, wanted = (model.synthesise([("Good morning.", "Leo", 1.0)])[0] for model in (on_gpu, on_cpu))
    np.testing.assert_allclose(got, wanted, atol=4)


def test_another_models_graph_or_voices_stop_the_load_with_their_name(tmp_path):
    host, folder = lay_out(tmp_path, NANO), tmp_path / NANO.repo
    onnx.save(onnx.parser.parse_model(GRAPH.replace("input_ids", "input")), folder / NANO.files[-1])
    with pytest.raises(Unavailable, match=NANO.files[-1]):
        loading.load(NANO, host)
    np.savez(folder / "voices.npz", af_heart=np.zeros((510, 256), np.float32))
    with pytest.raises(Unavailable, match=r"voices\.npz.*expr-voice-2-m"):
        loading.load(NANO, host)
