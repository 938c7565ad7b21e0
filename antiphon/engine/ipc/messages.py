"""What crosses the link between an API worker and an engine, as MessagePack lists."""

from typing import TypeAlias

from msgspec import Struct, field

from antiphon.call_context import CALL_ID
from antiphon.engine.kinds import Kind
from antiphon.engine.passes import Pass
from antiphon.engine.transcripts import SttOptions, Word
from antiphon.errors import AntiphonError, InvalidInput, Overloaded, Unavailable

BUSY = "The server is too busy for another call. Try again shortly."


class Message(Struct, tag=True, array_like=True, gc=False):
    stream: int  # chosen by the worker and never reused; 0 is the link itself


# Worker to engine


class Open(Message, kw_only=True):
    """Begins a stream that runs a model."""

    call_id: str = field(default_factory=CALL_ID.get)  # for the engine's log


class Speak(Open):
    model: str
    voice: str
    speed: float
    live: bool  # someone is listening: schedule against their playback
    timed: bool = False  # asks for each piece's Timing


class Say(Message):
    """One piece of text: a sentence, or a part of one, that is synthesised as a unit."""

    phonemes: str  # empty for a piece that is only its pause
    pause: float  # seconds of silence between this piece and the next


class Listen(Open):
    model: str
    partials: bool
    live: bool
    options: SttOptions


class Feed(Message):
    pcm: bytes  # PCM16 at LISTEN_RATE


class Detect(Open):
    """Asks for the Activity of each Feed, which must hold whole windows."""


class Judge(Open):
    """Asks whether the pause that `pcm` ends in is the end of a turn. The answer is a Verdict."""

    model: str
    pcm: bytes  # PCM16 at LISTEN_RATE


class Chat(Open):
    model: str
    messages: list[dict[str, str]]
    max_tokens: int
    temperature: float


class Finish(Message):
    """No more input will come."""


class Cancel(Message):
    pass


class Admit(Message):
    """Asks for a place for one call, which is held until the stream is cancelled."""

    ongoing: bool = False  # it had a place before the engine restarted, so it cannot be refused


class Inspect(Message):
    """Asks for one Status."""

    batches: bool = False


# Engine to worker


class Audio(Message):
    pcm: bytes  # PCM16 at SPEAK_RATE
    piece: int  # counts the stream's Say messages from 0
    queued: float = 0.0  # seconds for which that piece's steps have waited for batches


class Timing(Message):
    """Follows a piece's speech, and comes before its pause."""

    piece: int
    start: float  # seconds of the stream's audio before the piece
    seconds: float  # of its speech
    trimmed: float  # seconds of silence that were cut from its start, which `onsets` still counts
    onsets: bytes  # float32, as in interfaces.py; empty from a model without durations


class Words(Message):
    """An update of the transcript, whose size does not grow with the stream."""

    words: list[Word]  # of segments that have finished since the last update
    passes: list[Pass]  # the latest over each segment that is still open, or a live final's last
    final: bool
    queued: float = 0.0  # seconds for which the recogniser's steps have waited for batches since Finish


class Progress(Message):
    samples: int  # of a recording's audio that the engine no longer holds


class Activity(Message):
    scores: list[float]  # the probability of speech in each of the next windows


class Verdict(Message):
    finished: float  # the probability that the speaker has ended their turn


class Delta(Message):
    text: str
    truncated: bool = False  # set on a reply's last, which has no text


class Admitted(Message):
    pass


class Done(Message):
    pass


class Failed(Message):
    kind: str
    message: str

    @classmethod
    def of(cls, stream: int, error: AntiphonError) -> "Failed":
        return cls(stream, type(error).__name__, str(error))

    def error(self) -> AntiphonError:
        kinds = {kind.__name__: kind for kind in (InvalidInput, Overloaded)}
        return kinds.get(self.kind, Unavailable)(self.message)


class LoadedModel(Struct, frozen=True):
    id: str
    kind: Kind
    device: str
    stride: int = 0  # samples that a recogniser needs before it does anything; a worker gathers as many
    voices: tuple[str, ...] = ()  # those that it holds, for a model that can load without some


class StageTotals(Struct):
    batches: int = 0
    jobs: int = 0
    largest_batch: int = 0
    seconds: float = 0.0
    dropped: int = 0


class BatchRecord(Struct, array_like=True, gc=False):
    stage: str
    lane: str
    start: float  # seconds on the host's monotonic clock
    seconds: float
    rows: int
    size: int
    slack: float | None  # seconds that its most urgent job had to spare; None for standalone work
    waited: float  # seconds, by the job that waited longest
    missed: int  # jobs that began too late


class Status(Message):
    models: list[LoadedModel]
    streams: int
    load: float  # the share of its capacity lately in use, on its busiest lane or on its core
    stages: dict[str, StageTotals]
    calls: int
    has_room: bool  # for another call
    gpu_bytes: int
    batches: list[BatchRecord]  # the latest, oldest first, if they were asked for


Request: TypeAlias = Speak | Say | Listen | Feed | Detect | Judge | Chat | Finish | Cancel | Admit | Inspect
Event: TypeAlias = (
    Audio | Timing | Words | Progress | Activity | Verdict | Delta | Admitted | Done | Failed | Status
)
