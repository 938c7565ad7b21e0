"""Callers on the real server."""

import asyncio
import base64

import numpy as np
import pytest
import soxr
from anyio.from_thread import start_blocking_portal

from antiphon.bench.scripted_llm import ScriptedLlm
from antiphon.engine import local
from antiphon.engine.interfaces import Models
from antiphon.models import catalog
from antiphon.models.text.narration import narrate
from antiphon.models.tts import kokoro
from tests import recordings, support
from tests import server as servers

PIPER = "piper/ljspeech-medium"
TOPICS = ("garden", "kitchen", "mountain", "doctor", "window", "yellow", "river", "music")


def echo_the_last_word(request):
    topic = recordings.normalise(request["messages"][-1]["content"]).split()[-1]
    return [f"You said {topic}."]


@pytest.fixture(scope="module")
def llm():
    with (
        start_blocking_portal() as portal,
        portal.wrap_async_context_manager(ScriptedLlm(echo_the_last_word).serve()) as running,
    ):
        yield running


@pytest.fixture(scope="module")
def server(llm, tmp_path_factory):
    models = ("--stt", "whisper/tiny", "--stt", "whisper/base", "--tts", "kokoro")
    # Long batches, so that callers share them however slow this machine is.
    flags = (*models, "--llm-base-url", llm.base_url, "--max-batch-ms", "20000")
    with servers.serve(tmp_path_factory.mktemp("server"), *flags) as running:
        yield running


def at_16_khz(pcm):
    return soxr.resample(np.frombuffer(pcm, np.int16), 24_000, 16_000)


async def test_eight_callers_share_batches_and_each_get_their_own_answer(server):
    models = Models({"ear": support.model("whisper/base")}, {PIPER: support.model(PIPER)})
    models.vad = support.detector()
    async with local.run(models) as engine:

        async def call(client, question):
            await client.record(question.tobytes())
            await client.send("stop")
            await client.next("done")
            await client.socket.close()
            return at_16_khz(b"".join(base64.b64decode(event["pcm"]) for event in client.of("audio")))

        voice = catalog.choose_voice([PIPER], speed=0.9)
        questions = [
            at_16_khz(b"".join([pcm async for pcm in narrate(engine, voice, f"Tell me about the {topic}.")]))
            for topic in TOPICS
        ]
        voices = catalog.VOICE_MODELS["kokoro/82m-v1.0"].voices[::3]
        clients = [await server.dial(tts={"voice": name}) for name in voices[:8]]
        before = await server.stage_totals()
        replies = await asyncio.gather(*map(call, clients, questions))
        heard = await asyncio.gather(*(engine.transcribe("ear", [reply]) for reply in replies))

    for topic, client, words in zip(TOPICS, clients, heard, strict=True):
        assert topic in client.of("transcript")[-1]["text"].lower()
        assert client.answer == f"You said {topic}."
        assert topic in words.lower()
    after = await server.stage_totals()
    for stage in ("whisper/tiny", "kokoro.vocode"):
        jobs, batches = after[stage].jobs - before[stage].jobs, after[stage].batches - before[stage].batches
        assert jobs >= 8
        # In 8 bits, Kokoro takes one sentence at a time.
        assert batches < jobs or (stage == "kokoro.vocode" and kokoro.uses_8_bits()), stage


@pytest.mark.slow
@pytest.mark.parametrize("model", recordings.REFERENCE_ERROR_RATES)
async def test_recorded_speech_through_the_socket_matches_the_reference(server, speech_dir, model):
    assert await word_errors(server, speech_dir, model) <= recordings.REFERENCE_ERROR_RATES[model] + 0.01


@pytest.fixture(scope="module")
def default_server(llm, tmp_path_factory):
    flags = ("--tts", "piper", "--llm-base-url", llm.base_url)
    with servers.serve(tmp_path_factory.mktemp("server"), *flags) as running:
        yield running


@pytest.mark.slow
async def test_the_default_recogniser_gets_under_5_percent_wrong_through_the_socket(
    default_server, speech_dir
):
    assert await word_errors(default_server, speech_dir, catalog.PREFERRED["stt"][0]) <= 0.05


async def word_errors(server, speech_dir, model):
    said, seats = support.transcripts(speech_dir), asyncio.Semaphore(4)

    async def hear(file):
        async with seats:
            client = await server.dial(stt=dict(zip(("provider", "model"), model.split("/"), strict=True)))
            await client.record(recordings.read(file).tobytes())
            await client.send("stop")
            while not (event := await client.next("transcript"))["final"]:
                pass
            await client.socket.close()
            return event["text"]

    rate = recordings.error_rate(said.values(), await asyncio.gather(*map(hear, said)))
    print(f"{model}: {rate:.1%} word errors")
    return rate
