"""Counts each CUDA graph's launches, FLOPs, bytes and memory, without a GPU.

    python -m tests.kernels.counts     # writes antiphon/bench/gpu_counts.csv, and prints the memory

A torch operation counts as one launch. A launch reads and writes each of its tensors once, and only matrix
products count as FLOPs.
"""

import contextlib
import functools
import weakref
from typing import NamedTuple
from unittest import mock

import torch
import triton
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves
from torch.utils.flop_counter import flop_registry

from antiphon.bench import gpu_cost
from antiphon.kernels.dispatch import use_triton
from tests.kernels import real_shapes

_NO_LAUNCH = ("empty", "empty_like", "new_empty", "_unsafe_view", "unsafe_split", "lift_fresh")
# These touch only the indexed part of their first argument, which is as large as their result or last tensor.
_GATHERS, _SCATTERS = ("index", "index_select", "gather"), ("index_copy_", "index_put_")
# Tables of which a kernel touches about one row for each of its own.
_TABLES = ("cache", "embeddings", "encoded", "distances")
# How much attention reads depends on the data. These are typical of speech.
_KEYS = 64  # in a packed sequence
_PAGES_USED = 0.25  # of a caller's table


def _bytes(*values):
    tensors = [each for each in tree_leaves(values) if isinstance(each, torch.Tensor)]
    return sum(min(each.nbytes, each.untyped_storage().nbytes()) for each in tensors)


class Counter(TorchDispatchMode):
    launches = lstms = flops = bytes = 0
    held = peak = 0  # bytes of the tensors that are alive

    def __init__(self):
        super().__init__()
        self._seen = weakref.WeakSet()

    def __torch_dispatch__(self, operation, types, args=(), kwargs=None):
        result, name = operation(*args, **(kwargs := kwargs or {})), operation.overloadpacket.__name__
        for each in tree_leaves(result):
            if isinstance(each, torch.Tensor) and each.is_meta:
                self._hold(each.untyped_storage())
        if not operation.is_view and name not in _NO_LAUNCH:
            self.launches += 1
            if name in _GATHERS:
                self.bytes += _bytes(args[1:], result, result)
            elif name in _SCATTERS:
                self.bytes += _bytes(args[1:], args[-1])
            else:
                self.bytes += _bytes(args[name in ("copy_", "new_zeros", "zeros_like") :], result)
            if formula := flop_registry.get(operation.overloadpacket):
                self.flops += formula(*args, **kwargs, out_val=result)
        return result

    def count_kernel(self, kernel, *args, **settings):
        given = dict(zip(kernel.arg_names, args, strict=False))
        self.launches += 1
        self.bytes += _bytes([value for name, value in given.items() if name not in _TABLES])
        match kernel.__name__:
            case "_conv":
                self.flops += 2 * len(given["x"]) * given["weight"].numel()
            case "_bilstm":
                self.lstms += 1
                self.flops += 2 * len(given["gates"]) * given["weight"].numel()
            case "_self_attention" | "_relative_attention":
                self.flops += (8 if "distances" in given else 4) * _KEYS * given["y"].numel()
            case "_attend":
                pages = int(given["tables"].numel() * _PAGES_USED)
                self.bytes += pages * given["cache"][0].nbytes
                self.flops += 2 * pages * given["cache"][0].numel() * given["width"]

    def _hold(self, storage):
        if storage not in self._seen:
            self._seen.add(storage)
            self.held += storage.nbytes()
            self.peak = max(self.peak, self.held)
            weakref.finalize(storage, self._free, storage.nbytes())

    def _free(self, size):
        self.held -= size


@contextlib.contextmanager
def counting():
    counter = Counter()
    with (
        mock.patch.object(
            triton.JITFunction, "run", lambda *args, **rest: counter.count_kernel(*args, **rest)
        ),
        use_triton(True),
        counter,
    ):
        yield counter


class Measured(NamedTuple):
    counts: dict[str, list[gpu_cost.Counts]]
    weight_bytes: int
    work_bytes: int  # of each graph's tensors at their most, summed over the model's graphs


@functools.cache
def measure(model_id):
    with counting() as loading:
        graphs = real_shapes.graphs(model_id)
    counts, work = {}, 0
    for name, sizes in graphs.items():
        for graph in (sizes[0], sizes[-1]):
            with counting() as used:
                graph.run()
            size = gpu_cost.size_of(graph.arrays, graph.keywords)
            row = gpu_cost.Counts(size, used.launches, used.lstms, used.flops, used.bytes)
            # Pocket and Phonon run the same code.
            counts.setdefault(name.replace("pocket", model_id.partition("/")[0]), []).append(row)
        work += used.peak
    return Measured(counts, loading.held, work)


if __name__ == "__main__":
    lines = [("graph", *gpu_cost.Counts._fields)]
    for model_id in real_shapes.MODELS:
        counts, weights, work = measure(model_id)
        lines += [(name, *row) for name, rows in counts.items() for row in rows]
        print(f"{model_id}: {weights >> 20} MiB of weights, {work >> 20} MiB for the largest batches")
    gpu_cost.COUNTS.write_text("".join(",".join(map(str, line)) + "\n" for line in lines))
