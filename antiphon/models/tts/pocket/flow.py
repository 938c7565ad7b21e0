"""The flow language model: it reads a voice, then a text, and then makes one latent after another.

A caller's table is its voice's pages, which all callers share, and then its own. A voice ends where a
page does, so the first few places of a table are skipped and count for no position.
"""

from collections.abc import Sequence

import torch
from torch import Tensor

from antiphon.kernels.paged_attention import rotary_turns
from antiphon.kernels.residual import add_and_norm
from antiphon.models.common.paged import PAGE, Cache
from antiphon.models.tts.pocket.config import CONDITIONERS, Config, Speakers
from antiphon.models.tts.pocket.head import Head
from antiphon.models.tts.pocket.layers import AttentionInputs, FlowTensors, Transformer


class FlowModel:
    def __init__(self, config: Config, weights: FlowTensors, pages: int, table_pages: int) -> None:
        flow, own = config.flow_lm, weights.under("flow_lm")
        head_size = flow.d_model // flow.num_heads
        self._embeddings = own.place(_project(own.under("conditioner"), own["conditioner.embed.weight"]))
        self._cache = Cache(pages, flow.num_layers, flow.num_heads, head_size, self._embeddings)
        self._transformer = Transformer(own.under("transformer"), self._cache, flow.gelu)
        self._turns = rotary_turns(table_pages * PAGE, head_size, head_size, flow.max_period).to(own.device)
        self._feed = own.dense(own["input_linear.weight"], _conditions(config, weights))
        self._gain = own.place(own["out_norm.weight"])
        self._head = Head(flow, own)
        self._voice_weight = own.optional("speaker_proj_weight")

    @torch.inference_mode()
    def store_voice(self, voice: Tensor, pages: Sequence[int], skipped: int) -> None:
        """Fill `pages` from either kind of voice that a checkpoint holds."""
        tables = torch.tensor([pages], device=self._gain.device)
        slots = torch.arange(skipped, len(pages) * PAGE, device=tables.device)[None]
        attention = self._attention_inputs(
            tables, slots[:, :1], slots, torch.ones_like(slots, dtype=torch.bool)
        )
        if self._voice_weight is None:
            self._cache.rows[:, attention.places] = voice.flatten(2).to(self._gain)
        else:
            self._transformer((voice.float() @ self._voice_weight.T).to(self._gain), attention)

    def read(self, tokens: Tensor, tiles: Tensor, tables: Tensor) -> tuple[Tensor]:
        """Keep `tokens` [tiles, width]. `tiles` has each one's skipped places, first place and count."""
        skipped, starts, counts = tiles.split(1, 1)
        columns = torch.arange(tokens.shape[1], device=tokens.device)
        real = columns < counts
        attention = self._attention_inputs(tables, skipped, starts + columns * real, real)
        self._transformer(self._embeddings.index_select(0, tokens.flatten()), attention)
        return (counts.sum(0),)

    def extend(
        self, latent: Tensor, noise: Tensor, tables: Tensor, skipped: Tensor, start: Tensor, real: Tensor
    ) -> tuple[Tensor, Tensor]:
        """What follows `latent`: latents as `noise` [rows, frames, size], and end signals [rows, frames]."""
        latent, latents, signals = latent.to(self._gain), [], []
        for frame, own_noise in enumerate(noise.to(self._gain).transpose(0, 1).contiguous()):
            stream = self._feed(latent)
            update = self._transformer(stream, self._attention_inputs(tables, skipped, start + frame, real))
            latent, signal = self._head(add_and_norm(stream, update, self._gain), own_noise)
            latents.append(latent)
            signals.append(signal)
        return torch.stack(latents, 1), torch.stack(signals, 1)

    def _attention_inputs(
        self, tables: Tensor, skipped: Tensor, slots: Tensor, real: Tensor
    ) -> AttentionInputs:
        turns = self._turns.index_select(0, (slots - skipped).flatten())
        first = skipped.expand_as(slots).contiguous()
        return AttentionInputs(
            turns, self._cache.places(tables, slots, real), tables, first, (slots + 1) * real
        )


def _project(conditioner: FlowTensors, values: Tensor) -> Tensor:
    weight = conditioner.optional("output_proj.weight")
    return values if weight is None else values @ weight.T


def _conditions(config: Config, weights: FlowTensors) -> Tensor | None:
    """What is added to every frame's input to ask for one speaker at the voice's own pace."""
    parts = []
    for each in config.conditioners:
        own = weights.under(f"{CONDITIONERS}.{each.name}")
        if isinstance(each, Speakers):
            value = own["embed.weight"][each.lut.possible_values.index("1")]
        else:
            value = weights["flow_lm.bos_emb"].new_zeros(each.continuous.dim)
            value[: each.continuous.dim // 2] = 1  # the cosines, then the sines, of zero
        parts.append(_project(own, value))
    return torch.stack(parts).sum(0) if parts else None
