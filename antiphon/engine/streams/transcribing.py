"""Keeps one segment's transcript up to date: partials while it grows, then its final."""

from collections.abc import Callable

from antiphon.audio import LISTEN_RATE
from antiphon.engine.clock import Clock
from antiphon.engine.interfaces import Recogniser, Recognition, Samples
from antiphon.engine.scheduling.policy import Urgency
from antiphon.engine.scheduling.scheduler import Scheduler, Task
from antiphon.engine.scheduling.stages import Work
from antiphon.engine.streams.segments import Segment

PARTIAL_SECONDS = 0.32  # how soon a partial is due, and about how often
_MIN_NEW_SAMPLES = LISTEN_RATE // 4
# A recogniser that starts over for each partial rests this many times as long as the last one took.
_REST = 2


class Transcriber:
    def __init__(
        self,
        segment: Segment,
        model: Recogniser,
        scheduler: Scheduler,
        clock: Clock,
        changed: Callable[[Task], None],
    ) -> None:
        self.segment = segment
        self.text = ""
        self._model, self._scheduler, self._clock, self._changed = model, scheduler, clock, changed
        self._recognition: Recognition | None = None  # holds a slot, so only while it is needed
        self._task: Task | None = None
        self._task_final_to: int | None = None  # the speech that the task covers, if it is a final pass
        self._final_to: int | None = None  # likewise for `text`
        self._asked_length = 0
        self._asked_at = self._rest_until = 0.0
        self._closed = False

    @property
    def settled(self) -> bool:
        """Whether `text` is the final word on all of the segment's speech."""
        return self._final_to == self.segment.speech_end

    def partial(self) -> None:
        """Refresh the transcript, if there is enough new speech and the engine has room."""
        fresh = self.segment.speech_end - self._asked_length
        if not self._task and fresh >= _MIN_NEW_SAMPLES and self._clock.now() >= self._rest_until:
            self._start(False, Urgency.DROPPABLE, PARTIAL_SECONDS)

    def final(self, urgency: Urgency, within: float) -> None:
        """Have a final pass under way, or call back when the pass that is in its way has ended."""
        task = self._task
        if not task:
            if not self.settled:
                self._start(True, urgency, within)
            return
        useful = self._task_final_to == self.segment.speech_end or (task.begun and self._model.incremental)
        if not useful:
            if not task.begun:
                self._scheduler.cancel(task)
        elif urgency is Urgency.FIRM and (within == 0 or task.urgency is Urgency.DROPPABLE):
            self._scheduler.hurry(task)

    def close(self) -> None:
        self._closed = True
        if self._task:
            self._scheduler.cancel(self._task)
        else:
            self._free()

    def _start(self, final: bool, urgency: Urgency, within: float) -> None:
        self._asked_length, self._asked_at = self.segment.length, self._clock.now()
        self._task_final_to = self.segment.speech_end if final else None
        work = self._transcribe(self.segment.samples, final)
        self._task = Task(work, urgency, self._asked_at + within, self._ended)
        self._scheduler.start(self._task)

    def _transcribe(self, samples: Samples, final: bool) -> Work[str]:
        if self._recognition is None:
            self._recognition = self._model.open()
        return (yield from self._recognition.transcribe(samples, final))

    def _free(self) -> None:
        recognition, self._recognition = self._recognition, None
        if recognition is not None:
            recognition.close()

    def _ended(self, task: Task) -> None:
        self._task = None
        if self._closed or task.error or (self._task_final_to is not None and not task.cancelled):
            self._free()
        if self._closed:
            return
        if not task.cancelled and not task.error:
            self.text, self._final_to = task.result, self._task_final_to
            if not self._model.incremental:
                now = self._clock.now()
                self._rest_until = now + _REST * (now - self._asked_at)
        self._changed(task)
