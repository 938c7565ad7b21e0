"""How much state to allocate, and in what shapes batches run."""

import math
from dataclasses import dataclass

import torch

from antiphon.audio import LISTEN_RATE
from antiphon.models import memory
from antiphon.models.common.graphs import ladder
from antiphon.models.common.linear import aligned
from antiphon.models.common.paged import PAGE, pages_for
from antiphon.models.host import Host
from antiphon.models.stt.moonshine.checkpoint import HOP, HOPS_PER_FRAME, Config, Stack

FRAME = HOP * HOPS_PER_FRAME  # samples: 20 ms
TOKENS_PER_SECOND = 6.5  # the makers' cap, which ends a decoding that loops
SEGMENT_SECONDS = 15.0  # where the makers' runtime cuts too
PRECISION = {"cpu": torch.float32, "cuda": torch.float16}
BUCKETS = tuple(ladder(1, 256, 2))

_MEAN_SECONDS = 6.4  # held by a stream at any moment; callers are spread through their utterances
_FULL_SEGMENTS = 256  # this many can all be of full length at once
_STEP_TICKS = 40  # the least that one step can take: a late partial, or a final and its lookahead


def token_limit(samples: int) -> int:
    return math.ceil(samples / LISTEN_RATE * TOKENS_PER_SECOND)


def pages_to_hold(samples: int) -> int:
    return pages_for(math.ceil(samples / FRAME)) + pages_for(token_limit(samples))


@dataclass(frozen=True)
class Sizing:
    device: str
    dtype: torch.dtype
    segments: int  # open at once
    pages: int  # shared by all segments' frames and tokens
    buckets: tuple[int, ...] = ()  # tile counts that batches are padded to
    max_seconds: float = SEGMENT_SECONDS

    @property
    def max_samples(self) -> int:
        return int(self.max_seconds * LISTEN_RATE)

    @property
    def frame_pages(self) -> int:
        return pages_for(math.ceil(self.max_samples / FRAME))

    @property
    def token_pages(self) -> int:
        return pages_for(token_limit(self.max_samples))

    @classmethod
    def for_host(cls, model_id: str, config: Config, host: Host) -> "Sizing":
        on_gpu, dtype = host.device == "cuda", PRECISION[host.device]
        # A recording has several segments open, and a live stream now and then has two.
        segments = max(min(32 + 4 * host.max_streams, _FULL_SEGMENTS), host.max_streams * 9 // 8)
        whole = pages_to_hold(int(SEGMENT_SECONDS * LISTEN_RATE))
        pages = max(
            min(segments, _FULL_SEGMENTS) * whole,
            host.max_streams * pages_to_hold(int(_MEAN_SECONDS * LISTEN_RATE)),
        )
        slot, page = _slot_values(config) * dtype.itemsize, _page_values(config) * dtype.itemsize
        share = memory.share_of_state(
            model_id, host, segments * slot + pages * page, 4 * (slot + whole * page)
        )
        segments, pages = int(segments * share), int(pages * share)
        return cls(host.device, dtype, segments, pages, BUCKETS if on_gpu else ())


def ring_pages(config: Config) -> int:
    """In which the encoder keeps a segment's recent frames."""
    return pages_for(max(map(sum, config.encoder_config.windows)) + _STEP_TICKS)


def _page_values(stack: Stack) -> int:
    return PAGE * stack.num_hidden_layers * 2 * stack.num_attention_heads * stack.head_dim


def _slot_values(config: Config) -> int:
    """A segment's ring: keys and values, and the inputs that layers which look ahead hold back."""
    stack = config.encoder_config
    held_back = sum(ahead > 0 for _, ahead in stack.windows) * PAGE * aligned(stack.hidden_size)
    return ring_pages(config) * (_page_values(stack) + held_back)
