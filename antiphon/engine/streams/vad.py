"""What turn taking asks of the engine: where there is speech, and whether a pause ends a turn."""

from antiphon.audio import LISTEN_RATE, to_samples
from antiphon.engine.interfaces import VAD_WINDOW, WINDOW_BYTES, TurnModel
from antiphon.engine.ipc import messages as m
from antiphon.engine.scheduling.policy import Urgency
from antiphon.engine.scheduling.scheduler import Task
from antiphon.engine.streams.base import Stream, StreamContext
from antiphon.engine.streams.scoring import MAX_BACKLOG_SECONDS, ScoringStream
from antiphon.errors import InvalidInput, Overloaded

VERDICT_SECONDS = 0.3  # a later verdict is useless: by then the length of the silence has ended the turn


class DetectingStream(ScoringStream):
    """Scores every window that it is fed, in order. It never ends by itself."""

    __slots__ = ()

    def handle(self, request: m.Request) -> None:
        if not isinstance(request, m.Feed):
            return super().handle(request)
        if len(request.pcm) % WINDOW_BYTES:
            raise InvalidInput(f"Voice activity is scored in whole windows of {VAD_WINDOW} samples.")
        self.unscored += request.pcm
        if len(self.unscored) > 2 * LISTEN_RATE * MAX_BACKLOG_SECONDS:
            raise Overloaded(f"More than {MAX_BACKLOG_SECONDS} s of audio await voice detection.")
        return self._score_all()

    def scored(self, pcm: bytes, scores: list[float]) -> None:
        self.send(m.Activity(self.id, scores))
        self._score_all()

    def _score_all(self) -> None:
        if self.unscored and not self.scoring:
            self.score(len(self.unscored) // WINDOW_BYTES)


class JudgingStream(Stream):
    """Gives one Verdict, or none if the model had no time for it."""

    def __init__(self, context: StreamContext, request: m.Judge, model: TurnModel) -> None:
        super().__init__(context)
        work = model.judge(to_samples(request.pcm))
        deadline = self.clock.now() + VERDICT_SECONDS
        self._task = Task(work, Urgency.DROPPABLE, deadline, self._judged, call_id=self.call_id)
        self.scheduler.start(self._task)

    def release(self) -> None:
        self.scheduler.cancel(self._task)

    def _judged(self, task: Task) -> None:
        if task.error:
            self.fail(task.error)
            return
        if not task.cancelled:
            self.send(m.Verdict(self.id, task.result))
        self.succeed()
