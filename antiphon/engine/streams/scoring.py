"""What the streams that need voice activity share."""

from functools import partial

import numpy as np

from antiphon.engine.interfaces import VAD_WINDOW, Pcm, VoiceDetector
from antiphon.engine.scheduling.policy import Urgency
from antiphon.engine.scheduling.scheduler import Task
from antiphon.engine.streams.base import Stream, StreamContext

MAX_BACKLOG_SECONDS = 600
WINDOW_BYTES = 2 * VAD_WINDOW


class ScoringStream(Stream):
    """Has its audio scored in order, by one task at a time."""

    def __init__(self, context: StreamContext, detector: VoiceDetector) -> None:
        super().__init__(context)
        self.unscored = bytearray()  # including what is being scored
        self.scoring: Task | None = None
        self._detection = detector.open()

    def release(self) -> None:
        if self.scoring:
            self.scheduler.cancel(self.scoring)

    def windows(self, count: int) -> Pcm:
        return np.frombuffer(self.unscored[: count * WINDOW_BYTES], np.int16).reshape(count, VAD_WINDOW)

    def score(self, count: int, urgency: Urgency, within: float) -> None:
        windows = self.windows(count)
        work, ended = self._detection.score(windows), partial(self._ended, windows)
        self.scoring = Task(work, urgency, self.clock.now() + within, ended)
        self.scheduler.start(self.scoring)

    def scored(self, windows: Pcm, scores: list[float]) -> None:
        raise NotImplementedError

    def _ended(self, windows: Pcm, task: Task) -> None:
        self.scoring = None
        if task.error:
            self.fail(task.error)
        elif not self.closed:
            del self.unscored[: 2 * windows.size]
            self.scored(windows, task.result)
