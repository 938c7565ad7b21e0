"""Each twin against torch's own layer on one sequence at a time, and each kernel against its twin."""

import dataclasses

import pytest
import torch
import torch.nn.functional as F
from hypothesis import given
from hypothesis import strategies as st

from antiphon.kernels.conv import Filter, conv
from antiphon.kernels.dispatch import use_triton
from antiphon.kernels.instance_norm import instance_norm
from antiphon.kernels.lstm import bilstm
from antiphon.kernels.packed import Layout, Packed
from antiphon.kernels.self_attention import self_attention
from antiphon.models.common.packing import Buckets
from tests.kernels.harness import DEVICES, on_device, poisoned_memory, relative_error

LENGTHS = st.lists(st.integers(1, 200), min_size=1, max_size=4)


def layout_of(lengths, device="cpu", tile=64):
    """With spare rows and empty sequences, as in a padded batch."""
    rows = sum(lengths) + 4 * len(lengths) + 40
    batch = Buckets(rows, len(lengths) + 2, [rows]).fit(lengths)
    return Layout(*(torch.from_numpy(a).to(device) for a in (batch.starts, batch.lengths)), rows, tile)


def noise(layout, channels, dtype=torch.float32):
    """NaN outside the sequences, which must reach no result."""
    values = torch.randn(layout.rows, channels).to(layout.starts.device, dtype)
    return Packed(torch.where(layout.holds(), values, torch.nan), layout)


def random_filter(taps, inputs, outputs, dilation=1, device="cpu", dtype=torch.float32):
    weight = torch.randn(taps, inputs, outputs) / (taps * inputs) ** 0.5
    return Filter(weight.to(device, dtype), torch.randn(outputs).to(device), dilation)


def error_against_twin(function):
    got = function()
    with use_triton(False):
        want = function()
    assert got.values.dtype == want.values.dtype
    errors = [relative_error(got.values[span], want.values[span]) for span in got.layout.spans]
    return torch.tensor(errors).max().item()


@pytest.fixture(autouse=True)
def seed():
    torch.manual_seed(0)


@given(LENGTHS, st.sampled_from([64, 128]))
def test_tiles_cover_every_row_of_every_sequence_once(lengths, tile):
    layout = layout_of(lengths, tile=tile)
    covered = [
        (first + row, owner)
        for first, position, length, owner in layout.tiles.tolist()
        for row in range(min(tile, length - position))
    ]
    assert covered == [
        (row, i) for i, span in enumerate(layout.spans) for row in range(span.start, span.stop)
    ]


@given(
    LENGTHS,
    st.sampled_from([1, 3, 5, 7, 11]),
    st.sampled_from([1, 3, 5, 12]),
    st.sampled_from([(32, 64), (128, 128), (192, 50)]),
)
def test_conv_twin_equals_conv1d(lengths, taps, dilation, channels):
    x, filter = noise(layout_of(lengths), channels[0]), random_filter(taps, *channels, dilation)
    y = conv(x, filter)
    for span in x.layout.spans:
        weight = filter.weight.permute(2, 1, 0).double()
        want = F.conv1d(x.values[span].T.double(), weight, filter.bias.double(), 1, "same", dilation)
        assert relative_error(y.values[span], want.T) < 1e-5


@pytest.mark.parametrize(("taps", "dilation"), [(3, 1), (11, 5)])
def test_conv_twin_is_seamless_over_a_long_sequence(taps, dilation):
    x, filter = noise(layout_of([20_001]), 128), random_filter(taps, 128, 128, dilation)
    (span,) = x.layout.spans
    want = F.conv1d(x.values[span].T, filter.weight.permute(2, 1, 0), filter.bias, 1, "same", dilation)
    assert (conv(x, filter).values[span] - want.T).abs().max() < 1e-4


def test_instance_norm_twin_equals_torch():
    x, affine, alpha = noise(layout_of([5, 90]), 32), torch.randn(4, 64), torch.rand(32) + 0.1
    snake, leaky = instance_norm(x, affine, alpha=alpha), instance_norm(x, affine, slope=0.2)
    for span, row in zip(x.layout.spans, affine, strict=False):
        v = F.instance_norm(x.values[span].T[None])[0].T * row[:32] + row[32:]
        assert relative_error(snake.values[span], v + (alpha * v).sin() ** 2 / alpha) < 1e-5
        assert relative_error(leaky.values[span], F.leaky_relu(v, 0.2)) < 1e-5


@torch.no_grad()
def test_bilstm_twin_equals_torch():
    lstm, x = torch.nn.LSTM(8, 16, bias=False, bidirectional=True), noise(layout_of([7, 1, 30]), 8)

    def in_onnx_order(name):
        pair = torch.stack([getattr(lstm, name), getattr(lstm, f"{name}_reverse")])
        return pair.unflatten(1, (4, 16))[:, [0, 3, 1, 2]].flatten(1, 2)

    gates = x.like(x.values @ in_onnx_order("weight_ih_l0").flatten(0, 1).T)
    y = bilstm(gates, in_onnx_order("weight_hh_l0").mT)
    for span in x.layout.spans:
        assert relative_error(y.values[span], lstm(x.values[span])[0]) < 1e-5


@pytest.mark.parametrize("reach", [None, 4])
def test_self_attention_twin_equals_its_definition(reach):
    qkv = noise(layout_of([3, 20]), 3 * 2 * 8)
    relative = torch.randn(2, 9, 8) if reach else None
    y = self_attention(qkv, 2, relative)
    for span in qkv.layout.spans:
        q, k, v = qkv.values[span].view(-1, 3, 2, 8).unbind(1)
        for row in range(len(q)):
            keys, values = k.clone(), v.clone()
            for other in range(len(q)):
                if reach and abs(other - row) <= reach:
                    keys[other] += relative[0, other - row + reach]
                    values[other] += relative[1, other - row + reach]
            shares = ((q[row] * keys).sum(2, keepdim=True) / 8**0.5).softmax(0)
            assert relative_error(y.values[span][row], (shares * values).sum(0).flatten()) < 1e-5


def tables_differ(device, lengths, tile):
    def tables():
        layout = layout_of(lengths, device, tile)
        values = torch.arange(layout.rows * 6.0, device=device).view(-1, 6)[:, :3]
        shifted = [layout.shifted(values, offset) for offset in (-1, 2)]
        return layout.owners, layout.positions, layout.first_tiles, layout.tiles, *shifted

    got = tables()
    with use_triton(False):
        return [index for index, want in enumerate(tables()) if not torch.equal(got[index], want)]


@pytest.mark.parametrize("device", DEVICES)
@pytest.mark.parametrize(("lengths", "tile"), [([1], 64), ([128, 129, 0, 300], 128), ([1, 33, 7] * 45, 32)])
def test_layout_kernels_equal_twins(device, lengths, tile):
    assert on_device(device, tables_differ, lengths, tile) == []


def conv_error(device, tile, shape, addends, options):
    torch.manual_seed(0)
    layout = layout_of([3, 131, 64], device, tile)
    x, filter = noise(layout, shape[1], torch.half), random_filter(*shape, device=device, dtype=torch.half)
    addends = [noise(layout, shape[2], torch.half) for _ in range(addends)]
    return error_against_twin(lambda: conv(x, filter, *addends, **options))


@pytest.mark.parametrize("device", DEVICES)
@pytest.mark.parametrize(
    ("tile", "shape", "addends", "options"),
    [
        (128, (11, 128, 128, 5), 1, {"measure": True}),
        (128, (3, 64, 256, 1), 2, {"scale": 1 / 3, "slope": 0.1}),
        (128, (7, 32, 22, 12), 0, {"precise": True}),
        (64, (1, 96, 192, 1), 0, {"gelu": True}),
        (64, (5, 128, 96, 1), 1, {"slope": 0}),
    ],
)
def test_conv_kernel_equals_twin(device, tile, shape, addends, options):
    assert on_device(device, conv_error, tile, shape, addends, options) < 1e-3


def instance_norm_error(device, lengths, channels, measured, snake):
    torch.manual_seed(0)
    x = noise(layout_of(lengths, device), channels, torch.half)
    x = conv(x, random_filter(1, channels, channels, device=device, dtype=torch.half), measure=True)
    x = x if measured else dataclasses.replace(x, sums=None)
    affine = (3 * torch.randn(len(x.layout.starts), 4 * channels)).to(device)[:, channels : 3 * channels]
    alpha = torch.logspace(-4, 0.5, channels).to(device) if snake else None
    return error_against_twin(lambda: instance_norm(x, affine, slope=0.2, alpha=alpha))


@pytest.mark.parametrize("device", DEVICES)
@pytest.mark.parametrize(
    ("lengths", "channels", "measured", "snake"),
    [([9, 131, 64], 128, True, True), ([9, 131, 64], 96, False, False), ([4200, 10], 32, True, True)],
)
def test_instance_norm_kernel_equals_twin(device, lengths, channels, measured, snake):
    assert on_device(device, instance_norm_error, lengths, channels, measured, snake) < 1e-3


def unmasked_conv_error(device, taps, dilation):
    """The sequences are 20 rows apart, and the first and last touch the ends of the buffer."""
    torch.manual_seed(0)
    starts, lengths = torch.tensor([[0, 23, 171, 321], [3, 128, 130, 0]], device=device)
    x = noise(Layout(starts, lengths, 301, tile=128, gap=20), 64, torch.half)
    filter = random_filter(taps, 64, 32, dilation, device, torch.half)
    with poisoned_memory():
        x = instance_norm(x, torch.randn(4, 128).to(device))
    assert x.margin == 20
    return error_against_twin(lambda: conv(x, filter))


@pytest.mark.parametrize("device", DEVICES)
@pytest.mark.parametrize(("taps", "dilation"), [(3, 1), (11, 4), (7, 7)])
def test_conv_kernel_reads_no_further_than_the_zeros_that_a_norm_leaves(device, taps, dilation):
    assert on_device(device, unmasked_conv_error, taps, dilation) < 1e-3


def bilstm_error(device, lengths, hidden):
    torch.manual_seed(0)
    gates = noise(layout_of(lengths, device), 8 * hidden, torch.half)
    weight = (torch.randn(2, hidden, 4 * hidden) / hidden**0.5).to(device, torch.half)
    return error_against_twin(lambda: bilstm(gates, weight))


@pytest.mark.parametrize("device", DEVICES)
@pytest.mark.parametrize(("lengths", "hidden"), [([4, 1, 2], 256), ([1, 2, 3, 9] * 4 + [5], 32)])
def test_bilstm_kernel_equals_twin(device, lengths, hidden):
    assert on_device(device, bilstm_error, lengths, hidden) < 2e-3


@pytest.mark.cuda
def test_bilstm_kernel_has_no_race_over_many_steps():
    assert max(bilstm_error("cuda", [900, 17, 400] * 20, 256) for _ in range(3)) < 2e-3


def self_attention_error(device, width, near):
    torch.manual_seed(0)
    qkv = noise(layout_of([3, 131, 64], device), 3 * 2 * width, torch.half)
    relative = torch.randn(2, near, width).to(device, torch.half) if near else None
    return error_against_twin(lambda: self_attention(qkv, 2, relative))


@pytest.mark.parametrize("device", DEVICES)
@pytest.mark.parametrize(("width", "near"), [(64, 0), (96, 9)])
def test_self_attention_kernel_equals_twin(device, width, near):
    assert on_device(device, self_attention_error, width, near) < 1e-3
