"""How much state to allocate, and in what shapes batches run."""

from dataclasses import dataclass

import torch

from antiphon.models import memory
from antiphon.models.common.graphs import ladder
from antiphon.models.common.paged import PAGE
from antiphon.models.host import Host
from antiphon.models.tts.pocket.config import Config
from antiphon.models.tts.pocket.mimi import ring_pages

STEP = 4  # the most frames in one step; each step has a fixed cost, in Python and in reading weights
MAX_TOKENS = 384  # in one piece; the front end's longest, at two tokens a letter, has fewer
BUCKETS = tuple(ladder(1, 256, 1.5))

_STANDALONE_PIECES = 1024  # in progress at once, besides one for each live stream
_FEWEST_PIECES = 32  # their pages hold the longest piece
_MEAN_PAGES = 6  # held by a piece at any moment: 30 tokens and five seconds
_MOST_WORKERS = 4  # with more cores, one for the flow model would leave most of them idle


@dataclass(frozen=True)
class Sizing:
    device: str
    dtype: torch.dtype
    pieces: int  # in progress at once
    pages: int  # shared by their text and frames; voices get more
    buckets: tuple[int, ...] = ()  # counts of rows, and of tiles of text, that batches are padded to
    workers: int = 1  # cores on which the flow model and the decoder run side by side

    @classmethod
    def for_host(cls, model_id: str, config: Config, host: Host) -> "Sizing":
        on_gpu = host.device == "cuda"
        dtype = torch.float16 if on_gpu else torch.float32
        pieces, each = host.max_streams + _STANDALONE_PIECES, piece_bytes(config, dtype)
        pieces = int(pieces * memory.share_of_state(model_id, host, pieces * each, _FEWEST_PIECES * each))
        threads = torch.get_num_threads()
        buckets, workers = (BUCKETS, 1) if on_gpu else ((), threads if threads <= _MOST_WORKERS else 1)
        return cls(host.device, dtype, pieces, pieces * _MEAN_PAGES, buckets, workers)


def piece_bytes(config: Config, dtype: torch.dtype) -> int:
    flow, mimi = config.flow_lm, config.mimi
    own = _MEAN_PAGES * flow.num_layers * flow.d_model
    ring = ring_pages(mimi, STEP) * mimi.transformer_num_layers * mimi.dimension
    return (own + ring) * PAGE * 2 * dtype.itemsize
