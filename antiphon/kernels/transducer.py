"""One step of greedy decoding with a token-and-duration transducer, for each utterance of a batch at once."""

import torch
from torch import Tensor

from antiphon.kernels.dispatch import has_kernel

DURATIONS = 5  # a step moves on by 0 to 4 rows
# The columns of a cursor.
ROW, END, TOKENS_ON_ROW, EMITTED, RESTRICTED = range(5)
CURSOR_WIDTH = 5


@has_kernel
def lstm_step(gates: Tensor, cell: Tensor, hidden: Tensor, cursors: Tensor) -> None:
    """Update `cell` (float32) and `hidden` [slots, width] in place, where the last step emitted a token.

    `gates` [slots, 4 * width] are in torch's order: input, forget, cell, output.
    """
    emitted = cursors[:, EMITTED, None] > 0
    admit, keep, candidate, show = gates.float().chunk(4, 1)
    cell.copy_(torch.where(emitted, keep.sigmoid() * cell + admit.sigmoid() * candidate.tanh(), cell))
    hidden.copy_(torch.where(emitted, show.sigmoid() * cell.tanh(), hidden))


@has_kernel
def greedy_step(
    logits: Tensor,
    cursors: Tensor,
    banned: Tensor,
    embeddings: Tensor,
    encoded: Tensor,
    next_token: Tensor,
    next_row: Tensor,
    record: Tensor,
    max_tokens_on_row: int,
) -> None:
    """Take the likeliest token and duration of each slot whose cursor has not reached its end, in place.

    `logits` [slots, at least tokens + 1 + DURATIONS] are those of the tokens, the blank, then the durations.
    A RESTRICTED slot never takes a token that is set in `banned` [tokens]. `next_token` and `next_row`
    [slots, width] get the next step's inputs from `embeddings` and `encoded`. `record` [slots, 4] gets the
    token, or -1 for none, its row, its duration and its log probability.
    """
    blank = len(banned)
    row, end, on_row, _, restricted = cursors.unbind(1)
    scores, active = logits[:, : blank + 1].float(), row < end
    allowed = scores.clone()
    allowed[:, :blank].masked_fill_(banned & (restricted[:, None] > 0), -torch.inf)
    best, token = allowed.max(1)
    duration = logits[:, blank + 1 : blank + 1 + DURATIONS].argmax(1)
    emitted = active & (token < blank)
    found = torch.stack([token, row, duration, best - scores.logsumexp(1)], 1)
    record.copy_(torch.where(emitted[:, None], found, -1))

    stays = emitted & (duration == 0) & (on_row + 1 < max_tokens_on_row)
    row += torch.where(active & ~stays, duration.clamp(min=1), 0)
    cursors[:, TOKENS_ON_ROW], cursors[:, EMITTED] = (on_row + 1) * stays, emitted
    next_token.copy_(torch.where(emitted[:, None], embeddings[token], 0))
    next_row.copy_(torch.where((row < end)[:, None], encoded[row * (row < end)], 0))
