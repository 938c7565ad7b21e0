"""The convolutions that only a CPU runs, against the float32 twin."""

import contextlib
import dataclasses
import os
import subprocess
import sys
from types import SimpleNamespace
from unittest import mock

import numpy as np
import pytest
import torch
import torch.nn.functional as F
from hypothesis import given
from hypothesis import strategies as st

from antiphon.kernels import chunks, conv_int8
from antiphon.kernels.conv import bfloat16_is_fast, conv, direct_conv, snake_conv
from antiphon.kernels.conv_int8 import Int8Conv
from antiphon.kernels.packed import Layout, Packed
from tests.kernels.harness import relative_error
from tests.kernels.test_packed import layout_of, noise, random_filter

FILTERS = st.tuples(st.sampled_from([3, 7, 11]), st.sampled_from([1, 3, 5]))  # taps and dilation


def int8_on_any_cpu():
    """Without VNNI, multiply each half of the input by itself: the same sums, with no overflow."""
    multiply = Int8Conv.multiply

    def by_halves(self, whole):
        half = whole // 2
        return multiply(self, half) + multiply(self, whole - half) - multiply(self, whole * 0)

    return (
        contextlib.nullcontext()
        if conv_int8.is_fast()
        else mock.patch.object(Int8Conv, "multiply", by_halves)
    )


def emulated_bfloat16():
    """oneDNN's operations on bfloat16 tensors as exact sums, rounded once."""
    ops = torch.ops.mkldnn

    def for_bfloat16(real, emulated):
        return lambda first, *rest: (emulated if first.dtype == torch.bfloat16 else real)(first, *rest)

    def linear(x, weight, bias, *_):
        return F.linear(x.double(), weight.double(), bias.double()).bfloat16()

    def add_conv(x, addend, weight, bias, padding, stride, dilation, *_):
        y = F.conv2d(x.double(), weight.double(), bias.double(), stride, padding, dilation)
        return (y + addend).bfloat16().contiguous(memory_format=torch.channels_last)

    return mock.patch.multiple(
        ops,
        _reorder_linear_weight=for_bfloat16(ops._reorder_linear_weight, lambda weight, *_: weight),
        _reorder_convolution_weight=for_bfloat16(ops._reorder_convolution_weight, lambda weight, *_: weight),
        _linear_pointwise=for_bfloat16(ops._linear_pointwise, linear),
        _convolution_pointwise=SimpleNamespace(
            default=for_bfloat16(ops._convolution_pointwise.default, lambda x, *rest: add_conv(x, 0, *rest)),
            binary=for_bfloat16(ops._convolution_pointwise.binary, add_conv),
        ),
    )


def bfloat16_on_any_cpu():
    return contextlib.nullcontext() if bfloat16_is_fast() else emulated_bfloat16()


def in_8_bits(filter):
    return dataclasses.replace(filter, int8=Int8Conv(filter.weight, filter.bias, filter.dilation, 16))


@given(st.integers(2, 300), FILTERS)
def test_snake_conv_in_8_bits_is_near_float32_at_every_row(length, shape):
    torch.manual_seed(length)
    x, filter = noise(layout_of([length]), 32), random_filter(shape[0], 32, 32, shape[1])
    affine, alpha, (span,) = (
        torch.randn(1, 64),
        torch.randn(32).sign() * (torch.rand(32) + 0.1),
        x.layout.spans,
    )

    def pair(filter):
        y = snake_conv(x, affine, alpha, filter, x, measure=True)
        return snake_conv(y, affine, alpha, filter, x, y, scale=0.5, slope=0.1).values[span]

    with int8_on_any_cpu(), mock.patch.object(chunks, "_CACHED_VALUES", 1024):
        got, wanted = pair(in_8_bits(filter)), pair(filter)
    assert relative_error(got, wanted) < 0.05
    assert (got - wanted).norm(dim=1).max() < 0.15 * wanted.norm(dim=1).mean()


@pytest.mark.parametrize("level", [0.0, 3.0, -1000.0])
def test_a_constant_input_needs_no_steps(level):
    filter = random_filter(1, 32, 32)
    x, y = torch.full((32, 32), level), torch.empty(32, 32)
    terms = np.float32([1, 0, 1]).repeat(32).reshape(3, 32)  # the snake leaves a whole number as it is
    with int8_on_any_cpu():
        in_8_bits(filter).int8.after_snake(x, terms, [], 1, 1, y, False)
    assert relative_error(y, x @ filter.weight[0] + filter.bias) < 1e-5


def test_the_snake_is_near_its_definition_over_many_turns():
    from antiphon.kernels.conv_int8_numba import snake  # a GPU host imports this file, and lacks Numba

    x = np.linspace(-30, 30, 64_000, dtype=np.float32)
    assert np.abs([*map(snake, x)] - x - np.sin(np.pi * x) ** 2 / np.pi).max() < 3e-4


@given(st.integers(2, 300), st.integers(2, 5))
def test_8_bits_give_the_same_on_any_number_of_threads(length, threads):
    torch.manual_seed(length)
    x, terms = torch.randn(length, 32), torch.randn(3, 32).numpy()
    int8 = in_8_bits(random_filter(7, 32, 32, 3)).int8

    def run(threads):
        before, y = torch.get_num_threads(), torch.empty_like(x)
        torch.set_num_threads(threads)
        try:
            with int8_on_any_cpu():
                return y, int8.after_snake(x, terms, [x], 0.5, 0.1, y, True).sum(0)
        finally:
            torch.set_num_threads(before)

    (y, sums), (alone, _) = run(threads), run(1)
    assert relative_error(y, alone) < 1e-6
    assert relative_error(sums, torch.stack([y.double().sum(0), y.double().square().sum(0)])) < 1e-12


@pytest.mark.parametrize("run", [conv, direct_conv])
@pytest.mark.parametrize(("length", "channels"), [(1, 32), (70, 128), (1100, 32)])
def test_bfloat16_is_near_float32_and_nearer_its_emulation(run, length, channels):
    torch.manual_seed(length)
    x = Packed(torch.randn(length, channels), Layout.single(length, "cpu"))
    filter = random_filter(7, channels, channels, 12)

    def rounded(how):
        with how():
            return run(
                x, dataclasses.replace(filter, multiplies_in=torch.bfloat16), x, slope=0.1
            ).values.float()

    got, wanted = rounded(bfloat16_on_any_cpu), conv(x, filter, x, slope=0.1).values
    assert 0 < (got - wanted).norm() < 0.01 * wanted.norm()
    assert (got - rounded(emulated_bfloat16)).norm() < (got - wanted).norm()


def test_chunks_come_in_few_lengths():
    lengths = set()
    for rows in range(64, 3000):
        x = torch.empty(rows, 1)
        with mock.patch.object(chunks, "cached_rows", lambda width: 384):
            chunks.in_chunks(lambda chunk: lengths.add(len(chunk)) or chunk, x, x.clone(), 7)
    assert len(lengths) <= 24


def test_neither_8_bits_nor_bfloat16_is_chosen_when_onednn_has_only_avx2():
    code = (
        "from antiphon.kernels import conv, conv_int8; print(conv_int8.is_fast() or conv.bfloat16_is_fast())"
    )
    limited = os.environ | {"ONEDNN_MAX_CPU_ISA": "AVX2"}
    assert subprocess.check_output([sys.executable, "-c", code], env=limited, text=True) == "False\n"


@given(st.integers(1, 700), FILTERS, st.integers(0, 2))
def test_direct_conv_in_chunks_equals_the_twin_on_the_whole(length, shape, addends):
    torch.manual_seed(length)
    x, filter = torch.randn(length, 32), random_filter(shape[0], 32, 32, shape[1])

    def run(rows, conv=direct_conv):
        packed = Packed(rows, Layout.single(len(rows), "cpu"))
        return conv(packed, filter, *[packed] * addends, scale=0.5, slope=0.1).values

    y = torch.full_like(x, torch.nan)
    with mock.patch.object(chunks, "_CACHED_VALUES", 2048):
        chunks.in_chunks(run, x, y, shape[0] // 2 * shape[1])
    assert (y - run(x, conv)).abs().max() < 1e-4
