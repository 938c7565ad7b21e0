"""Transformer-XL attention within each packed sequence: a score also depends on how far away the key is."""

from torch import Tensor

from antiphon.kernels.dispatch import has_kernel
from antiphon.kernels.packed import Packed


@has_kernel
def relative_attention(qkv: Packed, distances: Tensor, query_offset: Tensor) -> Packed:
    """`qkv` is [rows, 3 * heads * width], and the result [rows, heads * width].

    `distances` [heads, 2 * longest - 1, width] has a second key for each distance: entry `longest - 1 + d` is
    for a row that is `d` after the query. The query meets it with `query_offset` [heads, width] added.
    """
    heads, count, width = distances.shape
    y = qkv.values.new_zeros(qkv.layout.rows, heads * width)
    for span in qkv.layout.spans:
        q, k, v = qkv.values[span].float().unflatten(1, (3, heads, width)).permute(1, 2, 0, 3)
        rows = q.shape[1]
        reached = distances[:, count // 2 - rows + 1 : count // 2 + rows].float()
        by_distance = (q + query_offset[:, None]) @ reached.mT  # [heads, rows, 2 * rows - 1]
        # Each query's keys begin one distance earlier than those of the query before it.
        by_key = by_distance.as_strided(
            (heads, rows, rows), (rows * (2 * rows - 1), 2 * rows - 2, 1), rows - 1
        )
        scores = by_key.baddbmm(q, k.mT, beta=width**-0.5, alpha=width**-0.5)
        y[span] = (scores.softmax(2) @ v).transpose(0, 1).flatten(1)
    return qkv.like(y)
