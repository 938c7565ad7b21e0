"""A stream of pieces to synthesise, each due when its listener's playback would run dry."""

from collections import deque
from dataclasses import dataclass, field
from functools import partial

from antiphon.audio import SPEAK_RATE
from antiphon.engine import metrics
from antiphon.engine.interfaces import Pcm, Synthesiser
from antiphon.engine.ipc import messages as m
from antiphon.engine.scheduling.policy import Urgency
from antiphon.engine.scheduling.scheduler import Task
from antiphon.engine.streams.base import Port, Stream
from antiphon.engine.streams.trimming import Trimmer
from antiphon.errors import Overloaded

MAX_WAITING_PIECES = 4096
STANDALONE_WIDTH = 32  # pieces of one text in progress at once, so that it fills batches by itself
PHONEMES_PER_SECOND = 15
NETWORK_SECONDS = 0.15  # allowed for audio to reach its listener


@dataclass(eq=False)
class _Piece:
    index: int
    pause: float
    begun_at: float
    task: Task | None = None  # None once it has ended
    trimmer: Trimmer = field(default_factory=Trimmer)
    chunks: list[bytes] = field(default_factory=list)  # waiting for earlier pieces


class SpeakingStream(Stream):
    def __init__(self, port: Port, request: m.Speak, model: Synthesiser) -> None:
        super().__init__(port)
        self._request, self._model = request, model
        self._waiting: deque[m.Say] = deque()
        self._active: deque[_Piece] = deque()
        self._begun = 0
        self._finished = False
        self._dry_at: float | None = None  # when all that was sent will have been played
        self._resting = False
        self._standalone_due = self.clock.now()

    def handle(self, request: m.Request) -> None:
        match request:
            case m.Say() if len(self._waiting) >= MAX_WAITING_PIECES:
                raise Overloaded(f"More than {MAX_WAITING_PIECES} pieces of text are waiting to be spoken.")
            case m.Say():
                self._waiting.append(request)
            case m.Finish():
                self._finished = True
            case _:
                super().handle(request)
        self._proceed()

    def release(self) -> None:
        for piece in list(self._active):
            if piece.task:
                self.scheduler.cancel(piece.task)

    def _proceed(self) -> None:
        width = 1 if self._request.live else STANDALONE_WIDTH
        while self._waiting and len(self._active) < width and not self.closed and not self._rests():
            self._begin(self._waiting.popleft())
        if self._finished and not self._waiting and not self._active:
            self.succeed()

    def _rests(self) -> bool:
        """Whether the listener has enough to play. If so, a timer ends the rest."""
        if self._request.live and self._dry_at is not None and not self._resting:
            surplus = self._dry_at - self.clock.now() - self.scheduler.tuning.lead_seconds
            if surplus > 0.01:
                self._resting = True
                self.clock.after(surplus, self._wake)
        return self._resting

    def _wake(self) -> None:
        self._resting = False
        self._proceed()

    def _begin(self, say: m.Say) -> None:
        request, piece = self._request, _Piece(self._begun, say.pause, self.clock.now())
        self._begun += 1
        work = self._model.speak(say.phonemes, request.voice, request.speed)
        ended, heard = partial(self._ended, piece), partial(self._heard, piece)
        if request.live:
            piece.task = Task(work, Urgency.FIRM, self.clock.now(), ended, heard)
            self._follow_playback(piece.task)
        else:
            # Ordered as if played, so that a short request overtakes the tail of a long one.
            piece.task = Task(work, Urgency.SPARE, self._standalone_due, ended, heard)
            self._standalone_due += len(say.phonemes) / PHONEMES_PER_SECOND
        self._active.append(piece)
        self.scheduler.start(piece.task)

    def _follow_playback(self, task: Task) -> None:
        if self._dry_at is not None:
            task.gap_after = self.scheduler.tuning.batch_seconds
            task.deadline = max(self._dry_at, self.clock.now()) - NETWORK_SECONDS - task.gap_after

    def _heard(self, piece: _Piece, pcm: Pcm) -> None:
        piece.chunks.append(piece.trimmer.push(pcm).tobytes())
        self._deliver()
        if self._request.live and piece.task:
            self._follow_playback(piece.task)

    def _ended(self, piece: _Piece, task: Task) -> None:
        piece.task = None
        if task.error:
            self.fail(task.error)
        elif not self.closed:
            self._deliver()
            self._proceed()

    def _deliver(self) -> None:
        while self._active:
            piece = self._active[0]
            for chunk in piece.chunks:
                self._play(chunk, piece)
            piece.chunks.clear()
            if piece.task:
                return
            self._active.popleft()
            # Sent now, not with the next piece: it is playing time in which that piece can be made.
            if self._active or self._waiting or not self._finished:
                self._play(bytes(2 * round(piece.pause * SPEAK_RATE)), piece)

    def _play(self, pcm: bytes, piece: _Piece) -> None:
        if pcm:
            now = self.clock.now()
            if self._request.live and self._dry_at is not None and self._dry_at < now:
                metrics.UNDERRUNS.labels("synthesis" if piece.begun_at < self._dry_at else "text").inc()
            self._dry_at = max(self._dry_at or 0.0, now) + len(pcm) / 2 / SPEAK_RATE
            self.send(m.Audio(self.id, pcm, piece.index))
