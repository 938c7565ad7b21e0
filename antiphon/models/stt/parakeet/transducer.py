"""Greedy decoding of a batch. Its state stays on the device, so the host never waits for a token."""

import torch
from torch import Tensor

from antiphon.kernels.packed import Packed
from antiphon.kernels.transducer import CURSOR_WIDTH, EMITTED, END, RESTRICTED, ROW, greedy_step, lstm_step
from antiphon.models.common.tensors import Tensors
from antiphon.models.stt.parakeet.checkpoint import Config
from antiphon.models.stt.parakeet.encoder import MakeLinear

STEPS = 16  # in one call of `advance`


class Transducer:
    def __init__(
        self, config: Config, weights: Tensors, linear: MakeLinear, banned: Tensor, rows: int, slots: int
    ) -> None:
        """`banned` [tokens] are barred to restricted utterances. `rows` and `slots` bound a batch."""
        stored, lstm, width = weights.stored, weights.under("decoder.lstm").stored, config.decoder_hidden_size
        self._project_row = linear(stored("encoder_projector.weight"), stored("encoder_projector.bias"))
        self._embeddings = weights.place(stored("decoder.embedding.weight"))
        # Each layer takes its input and its own last output, side by side.
        self._gates = [
            linear(
                torch.cat([lstm(f"weight_ih_l{layer}"), lstm(f"weight_hh_l{layer}")], 1),
                lstm(f"bias_ih_l{layer}") + lstm(f"bias_hh_l{layer}"),
            )
            for layer in range(2)
        ]
        projector = weights.under("decoder.decoder_projector").stored
        self._project_prediction = linear(projector("weight"), projector("bias"))
        self._head = linear(stored("joint.head.weight"), stored("joint.head.bias"))
        self._banned, self._max_tokens_on_row = banned.to(weights.device), config.max_symbols_per_step

        self.encoded = self._embeddings.new_zeros(rows, width)
        self._cursors = self._embeddings.new_zeros(slots, CURSOR_WIDTH, dtype=torch.int32)
        self._cells = self._embeddings.new_zeros(2, slots, width, dtype=torch.float32)
        # Side by side: the last token's embedding, each LSTM layer's output, and the encoder's current row.
        self._inputs = self._embeddings.new_zeros(slots, 4, width)

    def begin(self, encoded: Packed, restricted: Tensor) -> None:
        """Put a cursor at the start of each utterance."""
        layout, slots = encoded.layout, len(restricted)
        self.encoded[: layout.rows] = self._project_row(encoded.values)
        cursors, inputs = self._cursors[:slots].zero_(), self._inputs[:slots].zero_()
        cursors[:, ROW], cursors[:, END] = layout.starts, layout.starts + layout.lengths
        cursors[:, RESTRICTED] = restricted
        # The prediction network starts from the blank, as if that had just been emitted.
        cursors[:, EMITTED].fill_(1)
        inputs[:, 0] = self._embeddings[-1]
        inputs[:, 3] = self.encoded.index_select(0, layout.starts.clamp(max=layout.rows - 1))
        self._cells[:, :slots].zero_()

    def advance(self, *, slots: int, graphed: bool) -> tuple[Tensor, Tensor]:
        """Take STEPS steps. Gives `greedy_step`'s records [STEPS, slots, 4], and which slots have more to do.

        Unless it is `graphed`, it looks at the cursors to leave out work that has no effect.
        """
        cursors, inputs = self._cursors[:slots], self._inputs[:slots]
        records = torch.full((STEPS, slots, 4), -1.0, device=inputs.device)
        for record in records:
            if not graphed and not (cursors[:, ROW] < cursors[:, END]).any():
                break
            if graphed or cursors[:, EMITTED].any():
                for layer, gates in enumerate(self._gates):
                    summed = gates(inputs[:, layer : layer + 2].flatten(1))
                    lstm_step(summed, self._cells[layer, :slots], inputs[:, layer + 1], cursors)
            logits = self._head(self._project_prediction(inputs[:, 2]).add_(inputs[:, 3]).relu_())
            tables = self._banned, self._embeddings, self.encoded
            greedy_step(logits, cursors, *tables, inputs[:, 0], inputs[:, 3], record, self._max_tokens_on_row)
        return records, cursors[:, ROW] < cursors[:, END]
