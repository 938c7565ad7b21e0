"""Decides whose turn it is: a state machine whose only clock is the caller's audio.

A backchannel is a listener's "uh-huh" or "yeah", which asks the speaker to go on. A verdict is the
end-of-turn model's probability that the caller has finished. Times count windows from the call's start.
"""

import enum
import math
from collections.abc import Iterator
from dataclasses import dataclass

from antiphon.conversation.turn_detection.sounds import WINDOW_MS, Sound, Window
from antiphon.conversation.turn_detection.states import (
    Answering,
    Idle,
    Overlapping,
    Speaking,
    State,
    TrailingOff,
    Transcribing,
    TranscribingOverlap,
)
from antiphon.conversation.turn_detection.wording import ends_mid_sentence, is_backchannel, is_objection
from antiphon.engine.streams.segments import EVIDENCE, ONSET, PRE_ROLL, SUSTAIN

WINDOW_SECONDS = WINDOW_MS / 1000
_MIN_WORD_MS = 160  # a transcript with more words than its sound has time for was made up
# Windows are scored for speech in groups, which costs less than one by one.
_SCORE_EVERY_MS = 160
_SCORE_EVERY_MS_AFTER_SPEECH = 64  # a caller who goes on must cancel the reply quickly


@dataclass(frozen=True)
class Pacing:
    """The thresholds of turn taking. A length takes effect at the end of a window of 32 ms."""

    # Silence after the caller's speech.
    judge_after_ms: int = 32  # a verdict is asked for early, to be ready by `min_silence_ms`
    min_silence_ms: int = 64  # a shorter gap is part of the speech
    max_silence_ms: int = 1408  # ends a turn that seems unfinished. Until then a reply can be retracted
    no_verdict_silence_ms: int = 448  # ends a turn that got no verdict
    finished_probability: float = 0.25  # as the verdict rises to this, the wait falls from max to min
    rejoin_ms: int = 704  # any speech this soon continues the turn, so no tool runs before

    # What the spotter's log odds of a word mean, for a sound over the reply.
    word_log_odds: float = 2.0  # from here up it is a word
    maybe_word_log_odds: float = 0.0  # from here up it could be one
    backchannel_log_odds: float = -7.0  # staying below this after its opening, it is like a backchannel

    # How long a sound over the reply must last to interrupt without a transcript.
    word_vowel_ms: int = 64  # of vowel, if the spotter hears a word
    sustained_ms: int = 576  # if it is still loud by then, and has had `sustained_vowel_ms` of vowel
    sustained_backchannel_ms: int = 768  # likewise, if it is like a backchannel
    sustained_vowel_ms: int = 160
    any_sound_ms: int = 1280  # whatever it is like, since muffled speech shows no vowels

    # A shorter sound ends at a gap, and then its words decide.
    backchannel_gap_ms: int = 160
    echo_gap_ms: int = 416  # the gap while echo could be hiding soft syllables
    transcribe_vowel_ms: int = 96  # with less vowel than this it is dropped unread


class Move(enum.Enum):
    """What the owner of a `TurnTaker` must do."""

    LISTEN = enum.auto()  # begin an utterance at `utterance_start`
    JUDGE = enum.auto()  # get a verdict on the utterance, and call `judged`
    TRANSCRIBE = enum.auto()  # get the utterance's words, and call `transcribed`
    REOPEN = enum.auto()  # the utterance goes on after all, so stop waiting for its words
    DROP = enum.auto()  # forget the utterance, which was no turn
    REPLY = enum.auto()  # answer its words, put after those of any retracted turn
    RELEASE_TOOLS = enum.auto()  # let the reply's tools run, and call `settle` if one does
    SETTLE = enum.auto()  # keep the turn and its reply, which can no longer be retracted
    RETRACT = enum.auto()  # the caller had not finished: forget the reply, and keep their words
    INTERRUPT = enum.auto()  # stop the reply
    RESUME = enum.auto()  # the reply was stopped by a noise, so ask the agent to go on


@dataclass
class _Onset:
    """A sound that is not yet sure to be speech."""

    sound: Sound
    evidence: float = 0.0  # the sum of its windows' probabilities of speech, less ONSET for each


class TurnTaker:
    """Each input gives an iterator of moves, and takes effect as that is consumed."""

    def __init__(self, pacing: Pacing, max_seconds: float) -> None:
        self.now = 0
        self.utterance_start = 0  # including the audio that is kept before its speech
        self.max_seconds = max_seconds  # of an utterance; it may be changed as one begins
        self._pacing = pacing
        self._state: State = Idle()
        self._onset: _Onset | None = None  # only while not `listening`
        self._speech_ended_at = self._utterance_ended_at = 0  # of the last utterance that ended
        # When the speech ended that the reply answers, while that reply can still be retracted.
        self._retractable_since: int | None = None

    @property
    def listening(self) -> bool:
        """Whether an utterance is open, and should be given the audio."""
        return isinstance(self._state, Overlapping | Speaking)

    @property
    def callers_turn(self) -> bool:
        return isinstance(self._state, Speaking | Transcribing | TrailingOff)

    @property
    def score_at(self) -> int:
        """The earliest time at which anything urgent could happen. Until then windows need no scoring."""
        pacing, state = self._pacing, self._state
        if self._onset or isinstance(state, Overlapping):
            delay_ms = 0
        elif isinstance(state, Speaking):
            silence_ms = self._ms_since(state.sound.voiced_until)
            if silence_ms < pacing.judge_after_ms:
                delay_ms = pacing.judge_after_ms - silence_ms
            else:
                delay_ms = state.wait_ms - silence_ms if state.asked_at is None else 0
        elif self._ms_since(self._speech_ended_at) < pacing.rejoin_ms:
            delay_ms = _SCORE_EVERY_MS_AFTER_SPEECH
        else:
            delay_ms = _SCORE_EVERY_MS
        return self.now + max(math.ceil(min(delay_ms, _SCORE_EVERY_MS) / WINDOW_MS), 1)

    def hear(self, window: Window, agent_busy: bool) -> Iterator[Move]:
        """Take the next window. The agent is busy from the start of a reply until it has played."""
        self.now += 1
        if isinstance(self._state, Overlapping | Speaking):
            self._extend_sound(self._state, window)
        else:
            yield from self._detect_speech(window, agent_busy)
        # One window can pass through several states.
        if isinstance(self._state, Overlapping):
            yield from self._decide_overlap(self._state, agent_busy)
        if isinstance(self._state, Overlapping):
            yield from self._end_overlap(self._state, window.masked)
        elif isinstance(self._state, Speaking):
            yield from self._end_turn(self._state)
            yield from self._ask_for_verdict()
        else:
            yield from self._run_timers(agent_busy)

    def judged(self, asked_at: int, finished: float | None) -> Iterator[Move]:
        """Take the verdict for the JUDGE of that time, or None if there will be none."""
        pacing, state = self._pacing, self._state
        if not isinstance(state, Speaking) or state.asked_at != asked_at:
            return  # the caller has spoken since, or the turn has ended without it
        state.asked_at = None
        if finished is not None:
            windows = round(pacing.max_silence_ms / WINDOW_MS * (1 - finished / pacing.finished_probability))
            state.wait_ms = max(windows * WINDOW_MS, pacing.min_silence_ms)
            yield from self._end_turn(state)

    def transcribed(self, text: str, agent_busy: bool) -> Iterator[Move]:
        """Take the words for the last TRANSCRIBE. They are ignored if a REOPEN has followed it."""
        if isinstance(self._state, TranscribingOverlap):
            if agent_busy and _words_interrupt(text, self._state):
                yield self._interrupt(Transcribing(interrupted=True))
            elif not agent_busy and text:  # the reply has ended meanwhile, so even "yeah" is an answer
                yield from self.settle()
                self._state = Transcribing(interrupted=False)
            else:
                yield self._drop()
        if isinstance(self._state, Transcribing):
            if not text and not self._state.interrupted:
                yield self._drop()
            elif ends_mid_sentence(text) and not self._too_long:
                self._state = TrailingOff(self._state.interrupted)
            else:
                yield from self._answer(Move.REPLY if text else Move.RESUME)

    def settle(self) -> Iterator[Move]:
        """Make the reply final, if it could still be retracted."""
        if self._retractable_since is not None:
            self._retractable_since = None
            yield from self._release_tools()
            yield Move.SETTLE

    def _ms_since(self, time: int) -> int:
        return (self.now - time) * WINDOW_MS

    @property
    def _utterance_ms(self) -> int:
        return ((self.now if self.listening else self._utterance_ended_at) - self.utterance_start) * WINDOW_MS

    @property
    def _max_utterance_ms(self) -> int:
        return round(self.max_seconds / WINDOW_SECONDS) * WINDOW_MS

    @property
    def _too_long(self) -> bool:
        return self._utterance_ms >= self._max_utterance_ms

    def _speaking(self, sound: Sound, interrupted: bool) -> Speaking:
        return Speaking(sound, interrupted, self._pacing.no_verdict_silence_ms)

    def _detect_speech(self, window: Window, agent_busy: bool) -> Iterator[Move]:
        if window.speech > ONSET:
            self._onset = self._onset or _Onset(Sound(began_at=self.now - 1))
            self._onset.sound.add(window, self.now)
        if not (onset := self._onset):
            return
        if onset.evidence < EVIDENCE:
            onset.evidence = onset.evidence + window.speech - ONSET
        if onset.evidence <= 0:
            self._onset = None
        # Speech cannot join an utterance that is too long already. It waits, to begin the next one.
        elif onset.evidence >= EVIDENCE and (isinstance(self._state, Idle) or not self._too_long):
            self._onset = None
            yield from self._open_utterance(onset.sound, agent_busy)

    def _open_utterance(self, sound: Sound, agent_busy: bool) -> Iterator[Move]:
        match self._state:
            case Idle():
                # The agent's last words may be in the audio before the speech, so less is kept over them.
                pre_roll = PRE_ROLL // 2 if agent_busy else PRE_ROLL
                self.utterance_start = max(sound.began_at - pre_roll, self._utterance_ended_at)
                self._state = Overlapping(sound, sound.began_at)
                yield Move.LISTEN
                return
            case TranscribingOverlap(began_at=began_at):
                self._state = Overlapping(sound, began_at)
            case Transcribing(interrupted) | TrailingOff(interrupted):
                self._state = self._speaking(sound, interrupted)
            case Answering():
                yield self._interrupt(self._speaking(sound, interrupted=True))
        yield Move.REOPEN

    def _extend_sound(self, state: Overlapping | Speaking, window: Window) -> None:
        # Speech goes on at a lower probability than it takes to begin again after a pause.
        paused = self._ms_since(state.sound.voiced_until) > self._pacing.min_silence_ms
        if window.speech >= (ONSET if paused else SUSTAIN):
            state.sound.add(window, self.now)
            if isinstance(state, Speaking):  # any verdict was on a pause that is now over
                state.asked_at, state.wait_ms = None, self._pacing.no_verdict_silence_ms

    def _decide_overlap(self, state: Overlapping, agent_busy: bool) -> Iterator[Move]:
        if not agent_busy:
            self._state = self._speaking(state.sound, interrupted=False)
            yield from self.settle()
        elif _sound_interrupts(state.sound, self._pacing):
            yield self._interrupt(self._speaking(state.sound, interrupted=True))

    def _end_overlap(self, state: Overlapping, masked: bool) -> Iterator[Move]:
        pacing, sound = self._pacing, state.sound
        if not self._end_utterance(sound, pacing.echo_gap_ms if masked else pacing.backchannel_gap_ms):
            return
        maybe_words = sound.word_log_odds >= pacing.maybe_word_log_odds or not _like_backchannel(
            sound, pacing
        )
        if sound.vowel_ms >= pacing.transcribe_vowel_ms and (maybe_words or not masked):
            # Under echo, a recogniser would read the agent's words too.
            self._state = TranscribingOverlap(state.began_at, sound.voiced_until, maybe_words and not masked)
            yield Move.TRANSCRIBE
        else:
            yield self._drop()

    def _end_turn(self, state: Speaking) -> Iterator[Move]:
        if self._end_utterance(state.sound, state.wait_ms):
            self._state = Transcribing(state.interrupted)
            yield Move.TRANSCRIBE

    def _end_utterance(self, sound: Sound, wait_ms: int) -> bool:
        """Whether the silence has lasted long enough. If so, notes the time."""
        if self._too_long:
            # It ends at its next gap, or failing that a little later.
            overdue = self._utterance_ms >= self._max_utterance_ms + self._pacing.max_silence_ms
            wait_ms = 0 if overdue else WINDOW_MS
        if self._ms_since(sound.voiced_until) < wait_ms:
            return False
        self._speech_ended_at, self._utterance_ended_at = sound.voiced_until, self.now
        return True

    def _ask_for_verdict(self) -> Iterator[Move]:
        if isinstance(state := self._state, Speaking):
            late_ms = self._ms_since(state.sound.voiced_until) - self._pacing.judge_after_ms
            if 0 <= late_ms < WINDOW_MS:  # once in each pause
                state.asked_at = self.now
                yield Move.JUDGE

    def _interrupt(self, state: Speaking | Transcribing) -> Move:
        move = Move.INTERRUPT if self._retractable_since is None else Move.RETRACT
        self._state, self._retractable_since = state, None
        return move

    def _drop(self) -> Move:
        self._state = Idle()
        return Move.DROP

    def _answer(self, move: Move) -> Iterator[Move]:
        self._state, self._retractable_since = Answering(), self._speech_ended_at
        yield move
        if self._too_long or move is Move.RESUME:  # there is no turn that more speech could join
            yield from self.settle()
        else:
            yield from self._run_timers(agent_busy=True)

    def _release_tools(self) -> Iterator[Move]:
        if isinstance(self._state, Answering):
            self._state = Idle()
            yield Move.RELEASE_TOOLS

    def _run_timers(self, agent_busy: bool) -> Iterator[Move]:
        """Make the moves that only silence brings."""
        if self._onset:
            return  # the silence may be over
        pacing, silence_ms = self._pacing, self._ms_since(self._speech_ended_at)
        if isinstance(self._state, TrailingOff) and silence_ms >= pacing.max_silence_ms:
            yield from self._answer(Move.REPLY)
            return
        if silence_ms >= pacing.rejoin_ms:
            yield from self._release_tools()
        if isinstance(self._state, Idle) and self._retractable_since is not None:
            expired = self._ms_since(self._retractable_since) >= pacing.max_silence_ms
            if expired or not agent_busy:  # a caller who has heard the whole reply would be answering it
                yield from self.settle()


def _like_backchannel(sound: Sound, pacing: Pacing) -> bool:
    return sound.later_word_log_odds < pacing.backchannel_log_odds


def _sound_interrupts(sound: Sound, pacing: Pacing) -> bool:
    is_word = sound.word_log_odds >= pacing.word_log_odds and sound.vowel_ms >= pacing.word_vowel_ms
    needed_ms = pacing.sustained_backchannel_ms if _like_backchannel(sound, pacing) else pacing.sustained_ms
    is_sustained = sound.loud_ms >= needed_ms and sound.vowel_ms >= pacing.sustained_vowel_ms
    return is_word or is_sustained or sound.length_ms >= pacing.any_sound_ms


def _words_interrupt(text: str, overlap: TranscribingOverlap) -> bool:
    # A recogniser can make any two words out of "uh-huh", and a whole sentence out of a cough.
    if len(text.split()) * _MIN_WORD_MS > (overlap.ended_at - overlap.began_at) * WINDOW_MS:
        return False
    return not is_backchannel(text) if overlap.trust_words else is_objection(text)
