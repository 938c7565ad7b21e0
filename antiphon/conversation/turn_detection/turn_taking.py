"""Whose turn it is: a state machine whose only time is the count of windows that it has been given."""

import enum
from collections.abc import Iterator
from dataclasses import dataclass

from antiphon.audio import LISTEN_RATE
from antiphon.conversation.turn_detection.sounds import Sound, Window
from antiphon.conversation.turn_detection.wording import is_backchannel, leads_on, objects
from antiphon.engine.interfaces import VAD_WINDOW
from antiphon.engine.streams.segments import EVIDENCE, ONSET, PRE_ROLL, SUSTAIN

WINDOW_SECONDS = VAD_WINDOW / LISTEN_RATE
_WORD = 5  # windows that a word takes, at the least
_STRIDE = 5  # the most windows that wait to be scored together


@dataclass(frozen=True)
class Pacing:
    """Lengths are in windows of 32 ms."""

    # Silence after the caller's speech:
    ask: int = 1  # then the end-of-turn model is asked, so that it works while the pause proves itself
    pause: int = 2  # anything shorter is part of the speech
    finished: float = 0.25  # its verdict from which the reply starts at once; the lower, the longer it waits
    silence: int = 14  # ends a turn that has no verdict
    rejoin: int = 22  # any speech within this continues the turn, so no tool runs
    patience: int = (
        44  # ends a turn that seemed unfinished. Speech that interrupts within it also continues one
    )
    # Sound over the agent's reply:
    wordy: float = 2.0  # the spotter's log odds from which it is speech, given two windows of vowel
    sustained: int = 18  # a sound that is still loud after this is no backchannel, if there are `vowels`
    drawn_out: int = 24  # takes its place while the later log odds are below `idle`
    idle: float = -7.0
    vowels: int = 5
    muffled: int = 40  # likewise without them
    aside: int = 5  # of silence end anything shorter, whose words then decide
    masked_aside: int = 13  # takes its place where echo could be hiding the rest
    plausible: float = 0.0  # log odds below which, with later ones below `idle`, they must object


class Move(enum.Enum):
    LISTEN = enum.auto()  # an utterance begins at `start`
    JUDGE = enum.auto()  # ask whether it has ended, and call `judged`
    COMMIT = enum.auto()  # get its words, and call `transcribed`
    REOPEN = enum.auto()  # it goes on after all
    DROP = enum.auto()  # it was no turn
    REPLY = enum.auto()  # to its words, which follow those of a retracted turn
    RELEASE = enum.auto()  # the reply's tools may run; call `settle` if one does
    SETTLE = enum.auto()  # the turn can no longer be retracted
    RETRACT = enum.auto()  # the caller had not finished: forget the reply, and keep their words
    INTERRUPT = enum.auto()  # the agent must stop
    RESUME = enum.auto()  # it was stopped by a noise, and should go on


class _Phase(enum.Enum):
    """Of the caller's latest utterance."""

    IDLE = enum.auto()
    SPEAKING = enum.auto()
    TRANSCRIBING = enum.auto()
    TRAILING = enum.auto()  # its words stop short, so the reply waits


class TurnTaker:
    def __init__(self, pacing: Pacing, max_seconds: float) -> None:
        self.now = 0
        self.start = 0  # of the utterance, with its pre-roll
        self._pacing = pacing
        self._longest = round(max_seconds / WINDOW_SECONDS)
        self._phase = _Phase.IDLE
        self._evidence = 0.0  # that speech is beginning
        self._onset = 0  # of the latest run of speech
        self._sound = Sound()  # since then
        self._like_words = False  # the last utterance, to the spotter
        self._voiced_until = 0
        self._committed = self._spoke_until = 0  # when the last utterance was, and its speech ended
        self._spoke_from = 0  # and began
        self._has_floor = self._took_floor = False
        self._asked_at: int | None = None
        self._wait = pacing.silence
        self._open_since: int | None = None  # the end of the speech of a turn that can still be retracted
        self._released = False

    @property
    def listening(self) -> bool:
        return self._phase is _Phase.SPEAKING

    @property
    def callers_turn(self) -> bool:
        return self._has_floor and self._phase is not _Phase.IDLE

    @property
    def due(self) -> int:
        """The earliest time at which anything urgent could happen. Until then windows need no scoring."""
        pacing, quiet = self._pacing, self.now - self._voiced_until
        if self._evidence or (self.listening and not self._has_floor):
            return self.now + 1
        if not self.listening:
            return self.now + (2 if self.now - self._spoke_until < pacing.rejoin else _STRIDE)
        until = pacing.ask if quiet < pacing.ask else 0 if self._asked_at else self._wait
        return self.now + max(min(until - quiet, _STRIDE), 1)

    def hear(self, window: Window, agent_busy: bool) -> Iterator[Move]:
        """Take the next window. The agent is busy from the start of a reply until it has played."""
        self.now += 1
        if not self.listening:
            yield from self._await_speech(window, agent_busy)
        elif window.speech >= (SUSTAIN if self.now - self._voiced_until <= self._pacing.pause else ONSET):
            self._note(window)
        if self.listening and not self._has_floor:
            yield from self._contend(agent_busy)
        if self.listening:
            yield from self._await_end(window.masked)
            if self.listening and self._has_floor and self.now - self._voiced_until == self._pacing.ask:
                self._asked_at = self.now
                yield Move.JUDGE
        elif not self._evidence:
            yield from self._pass_time(agent_busy)

    def judged(self, asked_at: int, finished: float | None) -> Iterator[Move]:
        """Take the verdict for the JUDGE of that time, or None if there will be none."""
        if asked_at == self._asked_at:
            self._asked_at = None
            if finished is not None:
                pacing = self._pacing
                self._wait = max(round(pacing.patience * (1 - finished / pacing.finished)), pacing.pause)
                yield from self._await_end()

    def transcribed(self, text: str, agent_busy: bool) -> Iterator[Move]:
        if not self._has_floor and agent_busy:
            # A recogniser can make any two words out of "uh-huh", and a whole sentence out of a cough.
            idle = is_backchannel(text) if self._like_words else not objects(text)
            if idle or len(text.split()) * _WORD > self._spoke_until - self._spoke_from:
                text = ""
            else:
                yield from self._take_floor()
        if not text and not self._took_floor:
            self._phase = _Phase.IDLE
            yield Move.DROP
            return
        if not self._has_floor:
            yield from self.settle()
            self._has_floor = True
        if leads_on(text) and not self._too_long:
            self._phase = _Phase.TRAILING
        else:
            yield from self._reply(Move.REPLY if text else Move.RESUME)

    def settle(self) -> Iterator[Move]:
        if self._open_since is not None:
            self._open_since = None
            if not self._released:
                yield Move.RELEASE
            yield Move.SETTLE

    @property
    def _too_long(self) -> bool:
        return (self.now if self.listening else self._committed) - self.start >= self._longest

    def _note(self, window: Window) -> None:
        self._voiced_until, self._asked_at, self._wait = self.now, None, self._pacing.silence
        self._sound.add(window, self.now - self._onset)

    def _await_speech(self, window: Window, agent_busy: bool) -> Iterator[Move]:
        if self._evidence < EVIDENCE:
            if not self._evidence and window.speech > ONSET:
                self._onset, self._sound = self.now - 1, Sound()
            self._evidence = max(self._evidence + window.speech - ONSET, 0)
        if window.speech > ONSET:
            self._note(window)
        if self._evidence < EVIDENCE:
            return
        pending = self._phase is not _Phase.IDLE
        retractable = self._open_since is not None and not self._released
        if (pending or retractable) and self._too_long:
            return  # this speech waits to begin the next turn
        self._phase, self._evidence = _Phase.SPEAKING, 0
        if pending:
            yield Move.REOPEN
        elif retractable:
            yield from self._take_floor()
            yield Move.REOPEN
        else:
            # The agent's last words may be in the pre-roll, so over them it is kept short.
            self.start = max(self._onset - (PRE_ROLL // 2 if agent_busy else PRE_ROLL), self._committed)
            self._spoke_from, self._has_floor, self._took_floor = self._onset, False, False
            yield Move.LISTEN

    def _contend(self, agent_busy: bool) -> Iterator[Move]:
        pacing, sound, length = self._pacing, self._sound, self._voiced_until - self._onset
        spotted = sound.wordiness >= pacing.wordy and sound.vowels >= 2
        longest = pacing.drawn_out if sound.later_wordiness < pacing.idle else pacing.sustained
        goes_on = sound.loud_for >= longest and sound.vowels >= pacing.vowels
        if not agent_busy:
            self._has_floor = True
            yield from self.settle()
        elif spotted or goes_on or length >= pacing.muffled:
            yield from self._take_floor()

    def _take_floor(self) -> Iterator[Move]:
        retractable, self._open_since = self._open_since is not None, None
        self._has_floor = self._took_floor = True
        yield Move.RETRACT if retractable else Move.INTERRUPT

    def _await_end(self, masked: bool = False) -> Iterator[Move]:
        pacing, sound, quiet = self._pacing, self._sound, self.now - self._voiced_until
        wait = self._wait if self._has_floor else pacing.masked_aside if masked else pacing.aside
        if self._too_long:
            # It ends at its next gap, or failing that a little later.
            wait = 1 if self.now - self.start < self._longest + pacing.patience else 0
        if quiet < wait:
            return
        self._asked_at, self._committed, self._spoke_until = None, self.now, self._voiced_until
        plausible = sound.wordiness >= pacing.plausible or sound.later_wordiness >= pacing.idle
        self._like_words = plausible and not masked  # a recogniser would read the echo's words too
        if self._has_floor or (sound.vowels >= 3 and (plausible or not masked)):
            self._phase = _Phase.TRANSCRIBING
            yield Move.COMMIT
        else:
            self._phase = _Phase.IDLE
            yield Move.DROP

    def _reply(self, move: Move) -> Iterator[Move]:
        self._phase, self._open_since, self._released = _Phase.IDLE, self._spoke_until, False
        yield move
        if self._too_long or move is Move.RESUME:
            yield from self.settle()
        elif not self._evidence:
            yield from self._pass_time(agent_busy=True)

    def _pass_time(self, agent_busy: bool) -> Iterator[Move]:
        pacing = self._pacing
        if self._phase is _Phase.TRAILING and self.now - self._spoke_until >= pacing.patience:
            yield from self._reply(Move.REPLY)
        elif self._open_since is not None and (waited := self.now - self._open_since) >= pacing.rejoin:
            if not self._released:
                self._released = True
                yield Move.RELEASE
            # A caller who has heard the whole reply is answering it.
            if self._phase is _Phase.IDLE and (waited >= pacing.patience or not agent_busy):
                yield from self.settle()
