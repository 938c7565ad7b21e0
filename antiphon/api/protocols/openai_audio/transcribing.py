"""Each form that the transcript of an upload can take."""

import contextlib
import html
from collections.abc import AsyncGenerator, AsyncIterator
from dataclasses import asdict

from starlette.responses import JSONResponse, PlainTextResponse, Response

from antiphon.api.protocols.openai_audio import phrases
from antiphon.api.protocols.openai_audio.phrases import Phrase
from antiphon.api.protocols.openai_audio.recording import Recording
from antiphon.api.protocols.openai_audio.shapes import TranscriptionRequest
from antiphon.api.protocols.openai_audio.streaming import EVENTS, Streamed, event
from antiphon.control.model_names import loaded_model
from antiphon.control.services import Services


class Transcription:
    def __init__(
        self, services: Services, project_id: str, request: TranscriptionRequest, recording: Recording
    ) -> None:
        self._services = services
        self._project_id = project_id
        self._request = request
        self._model = loaded_model(services, "stt", request.model).id
        self._recording = recording

    async def respond(self) -> Response:
        format = self._request.response_format
        if self._request.stream:
            return Streamed(self._events(), EVENTS)
        if format == "text":
            return PlainTextResponse(await self._text() + "\n")
        if format == "json":
            return JSONResponse({"text": await self._text(), "usage": self._usage})
        timed = [phrase async for phrase in self._phrases()]
        if format == "srt":
            return PlainTextResponse(_cues(timed, ","))
        if format == "vtt":
            for phrase in timed:
                phrase.text = html.escape(phrase.text, quote=False)
            return PlainTextResponse("WEBVTT\n\n" + _cues(timed, "."), media_type="text/vtt")
        return JSONResponse(
            {
                "task": "transcribe",
                "language": "english",
                "duration": round(self._recording.seconds, 3),
                "text": " ".join(phrase.text for phrase in timed),
                "segments": [{"id": index, **asdict(phrase)} for index, phrase in enumerate(timed)],
                "usage": self._usage,
            }
        )

    @property
    def _usage(self) -> dict[str, object]:
        return {"type": "duration", "seconds": round(self._recording.seconds, 3)}

    async def _text(self) -> str:
        async with self._turn():
            return await self._services.engine.transcribe(self._model, self._recording)

    async def _phrases(self) -> AsyncGenerator[Phrase, None]:
        timed = phrases.transcribe(self._services.engine, self._model, self._recording)
        async with self._turn(), contextlib.aclosing(timed):
            async for phrase in timed:
                yield phrase

    async def _events(self) -> AsyncGenerator[bytes, None]:
        deltas: list[str] = []
        async with contextlib.aclosing(self._phrases()) as timed:
            async for phrase in timed:
                deltas.append(f" {phrase.text}" if deltas else phrase.text)
                yield event(type="transcript.text.delta", delta=deltas[-1])
        yield event(type="transcript.text.done", text="".join(deltas))

    @contextlib.asynccontextmanager
    async def _turn(self) -> AsyncIterator[None]:
        async with self._services.upload_queue.turn(self._project_id):
            try:
                yield
            finally:
                self._services.usage.add(self._project_id, input_seconds=self._recording.seconds)


def _cues(timed: list[Phrase], decimal_mark: str) -> str:
    def clock(seconds: float) -> str:
        minutes, milliseconds = divmod(round(seconds * 1000), 60_000)
        return f"{minutes // 60:02}:{minutes % 60:02}:{milliseconds / 1000:06.3f}".replace(".", decimal_mark)

    return "".join(
        f"{number}\n{clock(phrase.start)} --> {clock(phrase.end)}\n{' '.join(phrase.text.split())}\n\n"
        for number, phrase in enumerate(timed, 1)
    )
