"""Checkpoints of the real shapes with random weights, for timing. They make noise of a realistic length."""

import dataclasses
import math
from collections.abc import Sequence

import msgspec
from tokenizers import Tokenizer, models, pre_tokenizers

from antiphon.models.common.weights import from_seed
from antiphon.models.tts.pocket import config as sizes
from antiphon.models.tts.pocket import variants
from antiphon.models.tts.pocket.checkpoint import Checkpoint
from antiphon.models.tts.pocket.config import Config

VOICE_POSITIONS = 125  # ten seconds

draw = from_seed(
    {
        r"(norm\d?|in_ln)\.weight|alpha|emb_std": (1.0, 0.1),
        r"\.embed\.weight|bos_emb|^voice": (0.0, 1.0),
        r"freqs|layer_scale|upsample": (0.5, 0.2),
        r"(out_eos|final_layer\.linear|model\.11\.conv)\.weight": (0.0, 0.02),
        r"convtr\.weight": (0.0, 0.05),
    }
)


def tokenizer(size: int) -> Tokenizer:
    """A token for each word and mark. People say about three of those in a second, as the limit allows."""
    entries = ["word", *".,!?;:", *map(str, range(size))][:size]
    result = Tokenizer(models.WordLevel({entry: index for index, entry in enumerate(entries)}, "word"))
    result.pre_tokenizer = pre_tokenizers.BertPreTokenizer()
    return result


def checkpoint(provider: str, voices: Sequence[str], config: Config | None = None) -> Checkpoint:
    """It never signals an end, so a piece runs to the limit for its text."""
    pocket = provider == "pocket"
    config = config or (sizes.POCKET if pocket else sizes.PHONON)
    flow, shapes = config.flow_lm, config.shapes() | ({} if pocket else config.phonon_shapes()[0])
    state = flow.num_layers, VOICE_POSITIONS, 2, flow.num_heads, flow.d_model // flow.num_heads
    voice_shape = state if pocket else (VOICE_POSITIONS, config.voice_width)
    return Checkpoint(
        msgspec.structs.replace(config, eos_threshold=math.inf),
        dataclasses.replace(variants.POCKET if pocket else variants.PHONON, slack_seconds=0),
        {name: draw(name, shape) for name, shape in shapes.items()},
        tokenizer(flow.n_bins),
        {voice: draw(f"voice {voice}", voice_shape) for voice in voices},
    )
