"""Speech in, words out: a fitted model through the socket, and the real one where it can be had."""

import asyncio
import contextlib
import itertools
import json

import numpy as np
import pytest
import websockets

from antiphon.bench.scripted_llm import ScriptedLlm
from antiphon.engine import local
from antiphon.engine.interfaces import Models
from antiphon.errors import Unavailable
from antiphon.models import checks
from antiphon.models.host import Host
from antiphon.models.stt import moonshine
from tests import recordings, support
from tests.models.stt.moonshine import fitted, oracle
from tests.server import serve

MODEL = fitted.SPEC.id


def test_revised_partials_end_in_transformers_tokens(tiny):
    model, clips = oracle.load(tiny.folder), list(tiny.spoken.values())
    heard = oracle.finish(*(oracle.hear(model, clip, range(5_120, len(clip), 5_120)) for clip in clips))
    assert [each[-1] for each in heard] == [oracle.their_tokens(tiny.model, clip) for clip in clips]
    assert [model.tokenizer.decode(each[-1]).strip() for each in heard] == list(tiny.spoken)
    assert all(any(b[: len(a)] != a for a, b in itertools.pairwise(each)) for each in heard)


async def call(server, pcm):
    """The transcripts of a turn whose caller slows down after a second, until a partial comes."""
    config = {"instructions": "Answer briefly.", "stt": {"provider": "moonshine"}}
    async with server.client() as http:
        created = await http.post(
            "/v1/sessions", json={"subject": "a", "origin": server.url, "config": config}
        )
    ticket, transcripts = created.raise_for_status().json(), []
    async with asyncio.timeout(120), websockets.connect(ticket["url"], origin=server.url) as socket:

        async def receive(kind):
            while (event := json.loads(await socket.recv()))["type"] != kind:
                assert event["type"] != "error", (event, server.output)
            return event

        await socket.send(json.dumps({"token": ticket["token"]}))
        await receive("ready")
        await socket.send(json.dumps({"type": "start", "turn": "1", "context": {}}))
        for start in range(0, len(pcm), 1_600):
            await socket.send(pcm[start : start + 1_600].tobytes())
            if start >= 16_000 and not transcripts:
                with contextlib.suppress(
                    TimeoutError
                ):  # a busy engine drops a partial until more audio comes
                    transcripts.append(await asyncio.wait_for(receive("transcript"), 2))
        await socket.send(json.dumps({"type": "stop"}))
        while not transcripts or not transcripts[-1]["final"]:
            transcripts.append(await receive("transcript"))
    return [each["text"] for each in transcripts]


async def test_callers_get_their_own_partials_and_finals_through_the_socket(tiny, tmp_path):
    async with ScriptedLlm().serve() as llm:
        flags = ("--models-dir", tiny.models_dir, "--tts", fitted.VOICE, "--device", "cpu")
        with serve(
            tmp_path, "--stt", "moonshine", *flags, "--llm-base-url", llm.base_url, "--llm-model", "scripted"
        ) as server:
            calls = await asyncio.gather(*(call(server, pcm) for pcm in tiny.spoken.values()))
    for phrase, (partial, *_, final) in zip(tiny.spoken, calls, strict=True):
        assert final == phrase
        assert partial


async def transcribe(model, host, clips):
    async with local.run(Models(stt={MODEL: model}, vad=support.detector())) as engine:
        return [await engine.transcribe(MODEL, [pcm]) for pcm in clips]


async def test_a_long_recording_is_cut_into_segments_and_frees_them(tiny):
    host = Host("cpu", support.CACHE_DIR, tiny.models_dir)
    model, pcm = moonshine.load(fitted.SPEC, host), recordings.read(checks.CLIP)
    model.max_seconds = 5.5  # it knows one phrase at a time
    (text,) = await transcribe(model, host, [np.tile(np.append(pcm, recordings.silence(1)), 15)])
    assert text == " ".join([checks.CLIP_TEXT] * 15)
    assert (model.pages.free, model.slots.free) == (model.sizing.pages, model.sizing.segments)


@pytest.mark.slow
@pytest.mark.parametrize("device", ["cpu", pytest.param("cuda", marks=pytest.mark.cuda)])
async def test_the_published_checkpoint_reads_human_speech(speech_dir, device):
    try:
        model = support.model(MODEL, device)
    except Unavailable as error:
        if "cannot download" not in str(error):
            raise
        pytest.skip(str(error))
    said = support.transcripts(speech_dir)
    heard = await transcribe(model, support.host(device), map(recordings.read, said))
    # Its makers report 6.8% on LibriSpeech test-other, from which these recordings come.
    assert recordings.error_rate(said.values(), heard) < recordings.REFERENCE_ERROR_RATES["whisper/base"]
