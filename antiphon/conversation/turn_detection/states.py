"""The states of a `TurnTaker`, which docs/turn-taking.md draws. Times count windows from the call's start.

Where a state has `interrupted`, it says whether the utterance stopped a reply. If such an utterance turns
out to have no words, the agent must be told to go on.
"""

from dataclasses import dataclass

from antiphon.conversation.turn_detection.sounds import Sound


class Idle:
    """The caller has no utterance under way. The agent may be speaking."""


@dataclass
class Overlapping:
    """The caller is making a sound over the reply, which goes on: it could be a backchannel or a cough."""

    sound: Sound
    began_at: int  # before `sound` did, if the caller paused and went on


@dataclass
class TranscribingOverlap:
    """That sound was too short to interrupt by itself, so its words will decide whether it does."""

    began_at: int
    ended_at: int
    trust_words: bool  # false if it sounded like a backchannel, or had the agent's echo under it


@dataclass
class Speaking:
    """It is the caller's turn, and they are speaking or pausing."""

    sound: Sound
    interrupted: bool
    wait_ms: int  # the silence that will end the turn
    asked_at: int | None = None  # the time of the JUDGE whose verdict is awaited


@dataclass
class Transcribing:
    """The turn seems to be over, and its words are awaited."""

    interrupted: bool


@dataclass
class TrailingOff:
    """The words stop mid-sentence, so the reply waits in case there are more."""

    interrupted: bool


class Answering:
    """The reply has just begun. Its tools are held, because any speech now would continue the turn."""


State = Idle | Overlapping | TranscribingOverlap | Speaking | Transcribing | TrailingOff | Answering
