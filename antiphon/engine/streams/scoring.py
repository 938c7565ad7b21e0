"""Voice activity for all of an engine's streams. One job scores every stream that has audio waiting.

A caller needs it up to thirty times a second, so a job for each would be most of the engine's work.
"""

from collections import deque
from functools import partial

from antiphon.engine.clock import Clock
from antiphon.engine.interfaces import SHORT_STEP_WINDOWS, STEP_WINDOWS, WINDOW_BYTES, VoiceDetector
from antiphon.engine.scheduling.policy import Urgency
from antiphon.engine.scheduling.scheduler import Scheduler, Task, explain
from antiphon.engine.streams.base import Stream, StreamContext

MAX_BACKLOG_SECONDS = 600


class ScoringStream(Stream):
    """Has its audio scored in order."""

    __slots__ = "_queue", "_scores", "detector_state", "scoring", "unscored"

    def __init__(self, context: StreamContext, queue: "ScoringQueue") -> None:
        super().__init__(context)
        # Including what is being scored. It is usually one whole feed, which slicing does not copy.
        self.unscored = b""
        # How many windows are being scored. A stream that will score no more may give them up by setting 0.
        self.scoring = 0
        self.detector_state = queue.detector.initial_state
        self._queue = queue
        self._scores: list[float] | None = None  # of the first of those windows, if they take several steps

    def score(self, windows: int) -> None:
        self.scoring = windows
        self._queue.add(self)

    def scored(self, pcm: bytes, scores: list[float]) -> None:
        """Called once all the windows that `score` asked for have their scores."""
        raise NotImplementedError

    def next_windows(self, most: int) -> bytes:
        start = len(self._scores or ())
        return self.unscored[start * WINDOW_BYTES : min(start + most, self.scoring) * WINDOW_BYTES]

    def add_scores(self, scores: list[float], detector_state: bytes) -> None:
        self.detector_state = detector_state
        if len(scores) < self.scoring:
            self._scores = self._scores or []
            self._scores += scores
            if len(self._scores) < self.scoring:
                self._queue.add(self)
                return
            scores, self._scores = self._scores, None
        size, self.scoring = self.scoring * WINDOW_BYTES, 0
        pcm, self.unscored = self.unscored[:size], self.unscored[size:]
        self.scored(pcm, scores)


class ScoringQueue:
    """The streams of one urgency that wait for the detector. It has one job at a time."""

    def __init__(self, detector: VoiceDetector, urgency: Urgency, scheduler: Scheduler, clock: Clock) -> None:
        self.detector = detector
        self._urgency, self._scheduler, self._clock = urgency, scheduler, clock
        self._waiting: deque[ScoringStream] = deque()
        self._retries: list[list[ScoringStream]] = []  # halves of jobs that raised
        self._busy = False

    def add(self, stream: ScoringStream) -> None:
        self._waiting.append(stream)
        if not self._busy:
            self._busy = True
            self._clock.after(0, self._start)  # deferred, so that all the streams of one message join

    def _start(self) -> None:
        waiting = deque(self._retries.pop()) if self._retries else self._waiting
        room, most = self.detector.max_windows, self._scheduler.tuning.max_batch_rows
        # Every part is padded to the longest, so one caller's burst of audio may not set that for many.
        share = min(max(room // max(len(waiting), 1), SHORT_STEP_WINDOWS), STEP_WINDOWS)
        streams: list[ScoringStream] = []
        parts = []
        while waiting and len(streams) < most and room >= share:
            if (stream := waiting.popleft()).scoring and not stream.closed:
                streams.append(stream)
                parts.append(part := stream.next_windows(share))
                room -= max(len(part) // WINDOW_BYTES, 2)
        if waiting is not self._waiting:
            self._waiting.extendleft(waiting)  # what did not fit
        if streams:
            work = self.detector.score(parts, [stream.detector_state for stream in streams])
            ended = partial(self._ended, streams)
            call_id = streams[0].call_id if len(streams) == 1 else ""
            self._scheduler.start(Task(work, self._urgency, self._clock.now(), ended, call_id=call_id))
        elif self._retries or self._waiting:
            self._clock.after(0, self._start)
        else:
            self._busy = False

    def _ended(self, streams: list[ScoringStream], task: Task) -> None:
        self._clock.after(0, self._start)
        if task.error:
            # The scheduler sees one job, so it cannot halve this one to find the stream at fault.
            if half := len(streams) // 2:
                self._retries += streams[half:], streams[:half]
            elif streams[0].scoring:
                streams[0].fail(task.error)
            return
        for stream, scores, state in zip(streams, *task.result, strict=True):
            try:
                if stream.scoring and not stream.closed:
                    stream.add_scores(scores, state)
            except Exception as error:  # or the streams after it would wait for ever
                stream.fail(explain(error, stream.call_id))
