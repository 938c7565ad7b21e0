"""Transcribe and Synthesize, each on the engine's own streams."""

import asyncio
import time
import uuid
from collections.abc import Callable, Coroutine, Sequence
from typing import Any

from antiphon.api.protocols.grpc.call import Aborted, Call, all_of, first_of
from antiphon.api.protocols.grpc.messages import pb
from antiphon.audio import LISTEN_RATE
from antiphon.control.agent_config import Stt
from antiphon.control.model_names import loaded_model, loaded_voice
from antiphon.control.shapes import parse
from antiphon.control.speech import BYTES_PER_SECOND
from antiphon.conversation.speaker import SLICE_CHARACTERS
from antiphon.engine.ipc.client import Listening, Speech
from antiphon.engine.transcripts import SttOptions
from antiphon.errors import InvalidInput
from antiphon.models.catalog import Voice
from antiphon.models.text import Piece, Script

UTTERANCES_AHEAD = 4  # committed and not yet transcribed
PIECES_AHEAD = 32  # with the engine, or made and not yet taken by the client
AUDIO_MESSAGE_BYTES = 48_000


async def transcribe(call: Call) -> None:
    config = await call.config()
    model = loaded_model(call.services, "stt", config.model)
    keyterms = parse(Stt, {"keyterms": list(config.keyterms)}, call.services.limits).keyterms or ()
    options = SttOptions(model.choose_language(config.language), tuple(keyterms), word_times=config.words)
    await _as_session(call, "Transcribe", _Transcription(call, model.id, options, config.live).run)


async def synthesize(call: Call) -> None:
    config = await call.config()
    speed = config.speed if config.HasField("speed") else None
    voice = loaded_voice(call.services, config.model, config.voice, speed)
    await _as_session(call, "Synthesize", _Synthesis(call, voice, config.live).run)


async def _as_session(call: Call, subject: str, work: Callable[[], Coroutine[Any, Any, None]]) -> None:
    async def expire() -> None:
        await asyncio.sleep(seconds := call.services.limits.max_session_seconds)
        raise Aborted(f"A call can last at most {seconds:,} s.")

    await call.hold(str(uuid.uuid4()), subject, lambda: first_of(work(), call.until_idle(), expire()))


class _Transcription:
    def __init__(self, call: Call, model: str, options: SttOptions, live: bool) -> None:
        self._call = call
        self._model = model
        self._options = options
        self._live = live
        self._utterances = asyncio.Queue[tuple[Listening, float] | None](UTTERANCES_AHEAD)  # and its start
        self._open: set[Listening] = set()
        self._seconds = 0.0
        self._began_at = time.monotonic()

    async def run(self) -> None:
        try:
            await all_of(self._read(), self._write())
        finally:
            for listening in self._open:
                listening.cancel()

    async def _read(self) -> None:
        listening = None
        while request := await self._call.read():
            listening = listening or await self._listen()
            if request.HasField("commit"):
                listening.finish()
                listening = None
                continue
            self._count(pcm := request.audio)
            listening.feed(pcm)
            if not self._live:
                await listening.drain()
        if listening:
            listening.finish()
        await self._utterances.put(None)

    async def _listen(self) -> Listening:
        listening = self._call.services.engine.listen(
            self._model, self._options, partials=self._live, live=self._live
        )
        self._open.add(listening)
        await self._utterances.put((listening, self._seconds))
        return listening

    def _count(self, pcm: bytes) -> None:
        limits, seconds = self._call.services.limits, len(pcm) / 2 / LISTEN_RATE
        if len(pcm) % 2:
            raise InvalidInput("audio: must hold whole PCM16 samples, an even number of bytes.")
        self._seconds += seconds
        if round(self._seconds, 6) > limits.transcription_seconds:
            raise InvalidInput(f"audio: a call can hold at most {limits.transcription_seconds:g} seconds.")
        # Live work goes ahead of everything else, which a recording has no claim to.
        if self._live and self._seconds > time.monotonic() - self._began_at + limits.burst_seconds:
            raise InvalidInput(
                f"audio: over {limits.burst_seconds:g} s ahead of real time. Turn live off for a recording."
            )
        self._call.services.usage.add(self._call.caller.project.id, input_seconds=seconds)

    async def _write(self) -> None:
        while utterance := await self._utterances.get():
            listening, at = utterance
            async for transcript in listening:
                words = [
                    pb.Word(text=w.text.strip(), start=at + w.start, end=at + w.end, confidence=w.confidence)
                    for w in (transcript.words if self._options.word_times else ())
                ]
                await self._call.write(
                    pb.Transcript(text=transcript.text, final=transcript.final, words=words)
                )
            self._open.remove(listening)


class _Synthesis:
    def __init__(self, call: Call, voice: Voice, live: bool) -> None:
        self._call = call
        self._voice = voice
        self._live = live
        self._said = self._sent = 0  # pieces
        self._progress = asyncio.Event()

    async def run(self) -> None:
        voice, engine = self._voice, self._call.services.engine
        with engine.speak(voice.spec.id, voice.name, voice.speed, live=self._live) as speech:
            await all_of(self._read(speech), self._write(speech))

    async def _read(self, speech: Speech) -> None:
        script, characters = Script(self._voice, self._live), 0
        limit = self._call.services.limits.synthesis_chars
        while request := await self._call.read():
            if (characters := characters + len(text := request.text)) > limit:
                raise InvalidInput(f"text: a call can hold at most {limit:,} characters.")
            for start in range(0, len(text), SLICE_CHARACTERS):
                await self._say(speech, script.feed(text[start : start + SLICE_CHARACTERS]))
                await asyncio.sleep(0)  # phonemising runs on the event loop
            if request.HasField("flush"):
                await self._say(speech, script.finish())
        await self._say(speech, script.finish())
        speech.finish()

    async def _say(self, speech: Speech, pieces: Sequence[Piece]) -> None:
        while self._said - self._sent > PIECES_AHEAD:
            self._progress.clear()
            await self._progress.wait()
        for piece in pieces:
            speech.say(piece.phonemes, piece.pause)
        self._said += len(pieces)

    async def _write(self, speech: Speech) -> None:
        services, project_id = self._call.services, self._call.caller.project.id
        async for audio in speech:
            services.usage.add(project_id, output_seconds=len(audio.pcm) / BYTES_PER_SECOND)
            for start in range(0, len(audio.pcm), AUDIO_MESSAGE_BYTES):
                await self._call.write(pb.Audio(pcm=audio.pcm[start : start + AUDIO_MESSAGE_BYTES]))
            self._sent = audio.piece
            self._progress.set()
