"""A stream of audio to transcribe. Voice activity gates it, so silence never reaches a recogniser."""

from collections import deque

from antiphon.audio import LISTEN_RATE
from antiphon.engine.interfaces import VAD_WINDOW, WINDOW_BYTES, Recogniser
from antiphon.engine.ipc import messages as m
from antiphon.engine.passes import Pass
from antiphon.engine.scheduling.policy import Urgency
from antiphon.engine.scheduling.scheduler import Task
from antiphon.engine.streams.base import StreamContext
from antiphon.engine.streams.scoring import MAX_BACKLOG_SECONDS, ScoringQueue, ScoringStream
from antiphon.engine.streams.segments import Segmenter
from antiphon.engine.streams.transcribing import Transcriber
from antiphon.engine.transcripts import Word, following, text_of
from antiphon.errors import InvalidInput, Overloaded

_MAX_BACKLOG = MAX_BACKLOG_SECONDS * LISTEN_RATE  # samples
_MAX_WINDOWS = 512  # scored before the recogniser is given any of them
_MAX_BYTES = _MAX_WINDOWS * WINDOW_BYTES
_FRAME_WINDOWS = 4  # the 100 ms that a live caller's last frame can add to a stride
_EARLIER_SEGMENT_SECONDS = 2.0  # the caller is still talking, so nobody waits for it yet
# Of one stream, where each holds a slot of the recogniser: an upload must leave room for live callers.
_OPEN_SEGMENTS = 4
# A recording that finds the recogniser full tries again, this often and for this long.
_RETRY_SECONDS, _PATIENCE_SECONDS = 0.2, 60.0
_MIN_LANGUAGE_SAMPLES = 4 * LISTEN_RATE  # fewer say too little about their language


def stride(model: Recogniser) -> int:
    """The windows that wait to be scored together. Pauses matter at once only if a final starts in them."""
    return 9 if model.incremental else 3


class ListeningStream(ScoringStream):
    __slots__ = (
        "_fed", "_finished", "_has_new_words", "_live", "_model", "_open_text", "_options", "_partials",
        "_queued", "_refused_since", "_segmented", "_segmenter", "_stride", "_transcribers", "_unsent",
        "_urgency", "_waited", "_waiting",
    )  # fmt: skip

    def __init__(
        self, context: StreamContext, request: m.Listen, model: Recogniser, queue: ScoringQueue
    ) -> None:
        super().__init__(context, queue)
        self._live, self._partials = request.live, request.partials
        self._model, self._stride = model, stride(model)
        self._urgency = Urgency.REQUIRED if request.live else Urgency.BACKGROUND
        self._options = request.options
        self._segmenter = Segmenter(model.max_seconds)
        self._transcribers: list[Transcriber] = []
        self._unsent: list[Word] = []  # of finished segments
        self._open_text = ""  # of the other segments, as last sent
        self._has_new_words = False  # a pass has ended since that text was compared
        # Feeds that wait behind `unscored`, in bounded parts. Adding each to it would copy the whole backlog.
        self._queued: deque[bytes] | None = None
        self._fed = self._segmented = 0  # samples
        self._finished = False
        self._waited = 0.0  # seconds, by its passes since then
        self._waiting = False  # for room in the recogniser
        self._refused_since: float | None = None

    def handle(self, request: m.Request) -> None:
        if isinstance(request, m.Feed) and not self._finished:
            if len(request.pcm) % 2:
                raise InvalidInput("PCM16 audio must have an even number of bytes.")
            self._append(request.pcm)
            if self._fed > _MAX_BACKLOG and self._backlog > _MAX_BACKLOG:
                raise Overloaded(f"More than {MAX_BACKLOG_SECONDS} s of audio await transcription.")
            self._score_next()
        elif isinstance(request, m.Finish):
            self._finished, self._waited = True, 0.0
            for transcriber in self._transcribers:
                transcriber.forget_wait()
            self._append(bytes(-2 * self._fed % WINDOW_BYTES))
            self._proceed()
        else:
            super().handle(request)

    def release(self) -> None:
        while self._transcribers:
            self._transcribers.pop().close()

    def scored(self, pcm: bytes, scores: list[float]) -> None:
        self._segment(pcm, scores)
        self._proceed()

    @property
    def _backlog(self) -> int:
        return self._fed - self._segmented + sum(each.segment.length for each in self._transcribers)

    def _append(self, pcm: bytes) -> None:
        self._fed += len(pcm) // 2
        if not self._queued and len(self.unscored) < self._stride * WINDOW_BYTES and len(pcm) <= _MAX_BYTES:
            self.unscored += pcm
        else:
            self._queued = self._queued or deque()
            self._queued += (pcm[start : start + _MAX_BYTES] for start in range(0, len(pcm), _MAX_BYTES))

    def _score_next(self) -> None:
        if self._finished and self._ends_in_speech():
            # The last moment of an utterance is kept whatever it holds, so the final need not wait.
            pcm, self.unscored, self.scoring = b"".join((self.unscored, *(self._queued or ()))), b"", 0
            self._queued = None
            self._segment(pcm, [1.0] * (len(pcm) // WINDOW_BYTES))
        if self.scoring:
            return
        if self._queued:
            feeds, size = [self.unscored], len(self.unscored)
            while self._queued and size < _MAX_BYTES:
                feeds.append(feed := self._queued.popleft())
                size += len(feed)
            self.unscored = b"".join(feeds)
        if (count := len(self.unscored) // WINDOW_BYTES) >= (1 if self._finished else self._stride):
            self.score(min(count, _MAX_WINDOWS))

    def _ends_in_speech(self) -> bool:
        """Whether the caller was talking when all but a moment of the audio had been scored."""
        if self.scoring and not self._live:
            return False  # nobody waits on a recording, whose result must not depend on timing
        moment = (self._stride + self._live * _FRAME_WINDOWS) * VAD_WINDOW
        is_talking = self._segmenter.current is not None and not self._segmenter.paused
        return is_talking and 0 < self._fed - self._segmented <= moment

    def _segment(self, pcm: bytes, scores: list[float]) -> None:
        self._segmented += len(pcm) // 2
        for segment in self._segmenter.push(pcm, scores):
            self._transcribers.append(
                Transcriber(segment, self._model, self._options, self, self._transcribed)
            )

    def _transcribed(self, task: Task, needed: bool) -> None:
        self._has_new_words = True
        self._waited += max(task.waited, 0)
        if isinstance(task.error, Overloaded) and not self._live:
            self._wait_for_room(task.error)
        elif task.error and needed:
            self.fail(task.error)
        else:
            self._refused_since = None
            # A pass that was dropped or failed is tried again with the next audio, not at once.
            self._proceed(speculate=not (task.cancelled or task.error))

    def _wait_for_room(self, refusal: Overloaded) -> None:
        if self._refused_since is None:
            self._refused_since = self.clock.now()
        if self.clock.now() - self._refused_since > _PATIENCE_SECONDS:
            self.fail(refusal)
        elif not self._waiting:
            self._waiting = True
            self.clock.after(_RETRY_SECONDS, self._retry)

    def _retry(self) -> None:
        self._waiting = False
        self._proceed()

    def _proceed(self, speculate: bool = True) -> None:
        if self.closed:
            return
        self._score_next()
        heard_all = self._finished and not self.unscored
        if heard_all:
            self._segmenter.cut()
        pending = self._transcribers
        while pending and pending[0].segment.complete and pending[0].settled:
            (done := pending.pop(0)).close()
            if heard_all and self._live and not pending:
                self._end([done.latest])  # the worker times these words
                return
            self._unsent += done.latest.words()
            self._options = following(self._options, self._unsent)
            for transcriber in pending:
                transcriber.options = self._options
        for transcriber in pending[: _OPEN_SEGMENTS if self._model.incremental else None]:
            if self._waiting or transcriber not in pending:
                continue  # a task that ended at once has been here already
            if transcriber.segment.complete:
                if transcriber is pending[0] or not self._needs_earlier_language(transcriber):
                    transcriber.final(self._urgency, 0 if self._finished else _EARLIER_SEGMENT_SECONDS)
            elif speculate and self._live and not self._finished:
                self._speculate(transcriber)
        self._report(heard_all)

    def _needs_earlier_language(self, transcriber: Transcriber) -> bool:
        """A recording's last few words wait for the segment before, whose language they probably have."""
        is_short = transcriber.segment.length < _MIN_LANGUAGE_SAMPLES
        return is_short and not (self._live or self._options.language)

    def _speculate(self, transcriber: Transcriber) -> None:
        if self._model.incremental:
            transcriber.partial(self.loop)
        elif self._segmenter.paused:
            transcriber.early_final()
        elif self._partials:
            transcriber.partial(self.loop)

    def _report(self, heard_all: bool) -> None:
        if heard_all and not self._transcribers:
            self._end([])
        elif not self._live:
            if self._partials and self._unsent:
                self._send_words([])
            self.send(m.Progress(self.id, self._fed - self._backlog))
        elif self._partials and self._has_new_words and not self._finished:
            self._has_new_words, passes = False, [transcriber.latest for transcriber in self._transcribers]
            text = " ".join([each.text for each in passes]).strip()
            if (f"{text_of(self._unsent)} {text}".strip() if self._unsent else text) != self._open_text:
                self._open_text = text
                self._send_words(passes)

    def _end(self, passes: list[Pass]) -> None:
        self._send_words(passes, final=True)
        self.succeed()

    def _send_words(self, passes: list[Pass], final: bool = False) -> None:
        self.send(m.Words(self.id, self._unsent, passes, final, self._waited))
        self._unsent = []
