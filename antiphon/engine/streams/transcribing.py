"""Keeps one segment's transcript up to date: partials while it grows, then its final."""

from collections.abc import Callable

from antiphon.audio import LISTEN_RATE
from antiphon.engine.interfaces import Pcm, Recogniser, Recognition
from antiphon.engine.passes import Pass, Timeline
from antiphon.engine.scheduling.loop_load import LoopLoad
from antiphon.engine.scheduling.policy import Urgency
from antiphon.engine.scheduling.scheduler import Task
from antiphon.engine.scheduling.stages import Work
from antiphon.engine.streams.base import Stream
from antiphon.engine.streams.segments import Segment
from antiphon.engine.transcripts import SttOptions, Word

PARTIAL_SECONDS = 0.32  # how soon a partial is due, and about how often
_MIN_NEW_SAMPLES = LISTEN_RATE // 4


class Transcriber:
    __slots__ = (
        "_asked_at", "_asked_length", "_call_id", "_changed", "_clock", "_closed", "_failed_early_at",
        "_final_to", "_model", "_recognition", "_rest_until", "_scheduler", "_stream_key", "_task",
        "_task_final_to", "_task_length", "latest", "options", "segment",
    )  # fmt: skip

    def __init__(
        self,
        segment: Segment,
        model: Recogniser,
        options: SttOptions,
        stream: Stream,
        changed: Callable[[Task, bool], None],
    ) -> None:
        self.segment = segment
        self.latest = Pass([], 0.0, Timeline())
        self._model, self.options = model, options
        self._scheduler, self._clock, self._stream_key = stream.scheduler, stream.clock, stream.key
        self._changed, self._call_id = changed, stream.call_id
        self._recognition: Recognition | None = None  # holds a slot, so only while it is needed
        self._task: Task | None = None
        self._task_final_to: int | None = None  # the speech that the task covers, if it is a final pass
        self._final_to: int | None = None  # likewise for `latest`
        self._failed_early_at: int | None = None  # likewise for an early final pass that raised
        self._task_length = 0  # samples that the task was given
        self._asked_length = 0  # likewise, or those of a later partial that was shed
        self._asked_at = self._rest_until = 0.0
        self._closed = False

    @property
    def settled(self) -> bool:
        """Whether `latest` is the final result for all of the segment's speech."""
        return self._final_to == self.segment.speech_end

    def partial(self, loop: LoopLoad) -> None:
        """Refresh the transcript, if there is enough new speech and the engine has room."""
        if self._task_final_to is not None:
            self._abandon_stale_pass()  # an early final, after which the caller went on
        fresh = self.segment.speech_end - self._asked_length
        if self._task or fresh < _MIN_NEW_SAMPLES or self._clock.now() < self._rest_until:
            return
        # An incremental final must make up what was shed, so it is never left more than one partial behind.
        must_run = self._model.incremental and self._asked_length > self._task_length
        if must_run or self._scheduler.tuning.first_come or not loop.sheds_partial():
            self._start(False, Urgency.DROPPABLE, PARTIAL_SECONDS)
        else:
            self._asked_length = self.segment.length

    def early_final(self) -> None:
        """Begin the final pass at a pause, which may turn out to follow the caller's last word."""
        if self._failed_early_at != self.segment.speech_end:
            self.final(Urgency.DROPPABLE, PARTIAL_SECONDS)

    def final(self, urgency: Urgency, within: float) -> None:
        """Have a final pass under way, or call back when the pass that is in its way has ended."""
        self._abandon_stale_pass()
        if not self._task:
            if not self.settled:
                self._start(True, urgency, within)
        elif urgency is Urgency.REQUIRED and (within == 0 or self._task.urgency is Urgency.DROPPABLE):
            self._scheduler.hurry(self._task)

    def forget_wait(self) -> None:
        """Count its pass's time in the queue only from now."""
        if task := self._task:
            task.waited = task.queued_at - self._clock.now() if task.job else 0.0

    def close(self) -> None:
        self._closed = True
        if self._task:
            self._scheduler.cancel(self._task)
        else:
            self._free()

    def _abandon_stale_pass(self) -> None:
        """Unless it is a final of all the speech so far. Nothing waits for its step in flight to end."""
        task = self._task
        is_stale = self._task_final_to != self.segment.speech_end
        if task and is_stale and not (task.begun and self._model.incremental):
            self._task = None
            self._scheduler.cancel(task)

    def _start(self, final: bool, urgency: Urgency, within: float) -> None:
        self._asked_length = self._task_length = self.segment.length
        self._asked_at = self._clock.now()
        self._task_final_to = self.segment.speech_end if final else None
        transcribe = self._recognition.transcribe if self._recognition else self._open_and_transcribe
        work = transcribe(self.segment.samples, final)
        self._task = Task(work, urgency, self._asked_at + within, self._ended, call_id=self._call_id)
        if urgency is Urgency.BACKGROUND:
            self._task.share = self._stream_key, self._task_length / LISTEN_RATE
        self._scheduler.start(self._task)

    def _open_and_transcribe(self, samples: Pcm, final: bool) -> Work[list[Word] | str]:
        """Inside the task, so that a full recogniser is that task's error."""
        self._recognition = self._model.open(self.options)
        return (yield from self._recognition.transcribe(samples, final))

    def _free(self) -> None:
        recognition, self._recognition = self._recognition, None
        if recognition is not None:
            recognition.close()

    def _ended(self, task: Task) -> None:
        if task is not self._task:
            return  # it was abandoned
        self._task = None
        incremental, was_final = self._model.incremental, self._task_final_to is not None
        if self._closed or task.error or (incremental and was_final and not task.cancelled):
            self._free()
        if self._closed:
            return
        if task.error:
            self._failed_early_at = self._task_final_to
        elif not task.cancelled:
            self.latest = Pass(task.result, self._task_length / LISTEN_RATE, self.segment.timeline)
            if was_final and self.options.word_times:
                self.latest.heard = self.segment.trimmed_to_sound(self.latest.segment_words())
            self._final_to = self._task_final_to
            if not incremental:
                # Each pass starts over, so on a slow device partials would otherwise take all of it.
                now = self._clock.now()
                self._rest_until = now + (now - self._asked_at)
        # Only a final that someone waits for can fail the stream. Any other pass is simply made again.
        needed = was_final and task.urgency is not Urgency.DROPPABLE
        self._changed(task, needed)
