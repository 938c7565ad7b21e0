"""A model's sizes, as Phonon's config.json gives them, and the tensors that they imply."""

import math
from typing import Literal, TypeAlias

from msgspec import Struct

Shapes: TypeAlias = dict[str, tuple[int, ...]]
Gelu: TypeAlias = Literal["erf", "tanh"]

FRAME = 1920  # samples made from one latent: 80 ms
TIME_FREQUENCIES = 128
CONDITIONERS = "flow_lm.condition_provider.conditioners"


class FlowConfig(Struct, frozen=True, kw_only=True):
    d_model: int
    num_heads: int
    num_layers: int
    dim_feedforward: int
    max_period: float
    n_bins: int
    lut_dim: int
    flow_dim: int
    flow_depth: int
    ldim: int
    gelu: Gelu = "erf"
    time_rms_norm: Literal["rms", "rms_var"] = "rms_var"


class MimiConfig(Struct, frozen=True, kw_only=True):
    dimension: int
    n_filters: int
    ratios: tuple[int, ...]
    kernel_size: int
    last_kernel_size: int
    residual_kernel_size: int
    compress: int
    transformer_num_heads: int
    transformer_num_layers: int
    transformer_context: int
    transformer_max_period: float
    transformer_dim_feedforward: int
    gelu: Gelu = "erf"
    sample_rate: Literal[24000] = 24000
    frame_rate: float = 12.5

    def __post_init__(self) -> None:
        if self.frame_rate * FRAME != self.sample_rate or FRAME % math.prod(self.ratios):
            raise ValueError(f"a frame must be {FRAME} samples")

    @property
    def stride(self) -> int:
        """Positions of the transformer in one frame."""
        return FRAME // math.prod(self.ratios)


class Table(Struct, frozen=True, kw_only=True):
    n_bins: int
    dim: int
    possible_values: tuple[str, ...]
    tokenizer: Literal["noop"] = "noop"


class Sinusoid(Struct, frozen=True, kw_only=True):
    dim: int
    scale_factor: float
    max_period: float = 10000.0


class Speakers(Struct, frozen=True, tag="lut"):
    name: Literal["num_speakers"]
    lut: Table


class Pace(Struct, frozen=True, tag="continuous"):
    name: Literal["duration_delta", "padding_bonus"]
    continuous: Sinusoid


class Width(Struct, frozen=True):
    dimension: int


class SpeakerCodec(Struct, frozen=True):
    mimi: Width


class Config(Struct, frozen=True):
    flow_lm: FlowConfig
    mimi: MimiConfig
    eos_threshold: float
    lsd_decode_steps: Literal[1] = 1
    conditioners: tuple[Speakers | Pace, ...] = ()
    speaker_mimi: SpeakerCodec | None = None

    @property
    def voice_width(self) -> int:
        return (self.speaker_mimi or self).mimi.dimension

    def shapes(self) -> Shapes:
        """The tensors that both models speak with, under Pocket's names."""
        return _under("flow_lm", _flow_shapes(self.flow_lm)) | _under("mimi", _mimi_shapes(self))

    def phonon_shapes(self) -> tuple[Shapes, Shapes]:
        """The tensors that Phonon has besides: those that it must have, and those that it may."""
        flow = self.flow_lm
        required: Shapes = {"flow_lm.speaker_proj_weight": (flow.d_model, self.voice_width)}
        optional: Shapes = {"mimi.quantizer.output_proj.bias": (self.mimi.dimension,)}
        widths = {"flow_lm.conditioner": flow.lut_dim}
        for each in self.conditioners:
            name = f"{CONDITIONERS}.{each.name}"
            widths[name] = each.lut.dim if isinstance(each, Speakers) else each.continuous.dim
            if isinstance(each, Speakers):
                required[f"{name}.embed.weight"] = (each.lut.n_bins + 1, each.lut.dim)
        for name, width in widths.items():
            group = optional if width == flow.d_model else required
            group[f"{name}.output_proj.weight"] = (flow.d_model, width)
        return required, optional


def _under(prefix: str, shapes: Shapes) -> Shapes:
    return {f"{prefix}.{name}": shape for name, shape in shapes.items()}


def _biased(name: str, *shape: int) -> Shapes:
    return {f"{name}.weight": shape, f"{name}.bias": shape[:1]}


def _layer_shapes(width: int, inner: int) -> Shapes:
    return {
        **_biased("norm1", width),
        "self_attn.in_proj.weight": (3 * width, width),
        "self_attn.out_proj.weight": (width, width),
        **_biased("norm2", width),
        "linear1.weight": (inner, width),
        "linear2.weight": (width, inner),
    }


def _flow_shapes(flow: FlowConfig) -> Shapes:
    width, head = flow.d_model, flow.flow_dim
    shapes: Shapes = {
        **dict.fromkeys(("emb_std", "emb_mean", "bos_emb"), (flow.ldim,)),
        "conditioner.embed.weight": (flow.n_bins + 1, flow.lut_dim),
        "input_linear.weight": (width, flow.ldim),
        **_biased("out_norm", width),
        **_biased("out_eos", 1, width),
        **_biased("flow_net.cond_embed", head, width),
        **_biased("flow_net.input_proj", head, flow.ldim),
        **_biased("flow_net.final_layer.linear", flow.ldim, head),
        **_biased("flow_net.final_layer.adaLN_modulation.1", 2 * head, head),
    }
    time = {"freqs": (TIME_FREQUENCIES,), "mlp.3.alpha": (head,)}
    time_layers = _biased("mlp.0", head, 2 * TIME_FREQUENCIES) | _biased("mlp.2", head, head)
    block = _biased("in_ln", head) | _biased("mlp.0", head, head) | _biased("mlp.2", head, head)
    for name, count, part in (
        ("transformer.layers", flow.num_layers, _layer_shapes(width, flow.dim_feedforward)),
        ("flow_net.time_embed", 2, time_layers | time),
        ("flow_net.res_blocks", flow.flow_depth, block | _biased("adaLN_modulation.1", 3 * head, head)),
    ):
        for index in range(count):
            shapes |= _under(f"{name}.{index}", part)
    return shapes


def _mimi_shapes(config: Config) -> Shapes:
    mimi = config.mimi
    width, channels = mimi.dimension, mimi.n_filters << len(mimi.ratios)
    shapes: Shapes = {
        "quantizer.output_proj.weight": (width, config.flow_lm.ldim, 1),
        "upsample.convtr.convtr.weight": (width, 1, 2 * mimi.stride),
        **_biased("decoder.model.0.conv", channels, width, mimi.kernel_size),
    }
    scales = dict.fromkeys(("layer_scale_1.scale", "layer_scale_2.scale"), (width,))
    layer = _layer_shapes(width, mimi.transformer_dim_feedforward) | scales
    for index in range(mimi.transformer_num_layers):
        shapes |= _under(f"decoder_transformer.transformer.layers.{index}", layer)
    for level, ratio in enumerate(mimi.ratios):
        up, block = f"decoder.model.{3 * level + 2}.convtr", f"decoder.model.{3 * level + 3}.block"
        channels //= 2
        shapes |= {f"{up}.weight": (2 * channels, channels, 2 * ratio), f"{up}.bias": (channels,)}
        shapes |= _biased(f"{block}.1.conv", channels // mimi.compress, channels, mimi.residual_kernel_size)
        shapes |= _biased(f"{block}.3.conv", channels, channels // mimi.compress, 1)
    last = f"decoder.model.{3 * len(mimi.ratios) + 2}.conv"
    return shapes | _biased(last, 1, channels, mimi.last_kernel_size)


def _published(width: int, gelu: Gelu, norm: Literal["rms", "rms_var"]) -> tuple[FlowConfig, MimiConfig]:
    flow = FlowConfig(
        d_model=width, num_heads=width // 64, num_layers=6, dim_feedforward=4 * width, max_period=10000.0,
        n_bins=4000, lut_dim=width, flow_dim=512, flow_depth=6, ldim=32, gelu=gelu, time_rms_norm=norm,
    )  # fmt: skip
    mimi = MimiConfig(
        dimension=512, n_filters=64, ratios=(6, 5, 4), kernel_size=7, last_kernel_size=3,
        residual_kernel_size=3, compress=2, transformer_num_heads=8, transformer_num_layers=2,
        transformer_context=250, transformer_max_period=10000.0, transformer_dim_feedforward=2048, gelu=gelu,
    )  # fmt: skip
    return flow, mimi


# Pocket's repository has no config: these are the sizes in english.yaml of the pocket-tts package.
POCKET = Config(*_published(1024, "tanh", "rms_var"), eos_threshold=-4.0)
# For seeded weights only. A real Phonon's sizes are read from its config.json.
PHONON = Config(
    *_published(512, "erf", "rms"),
    eos_threshold=4.0,
    conditioners=(
        Speakers("num_speakers", Table(n_bins=31, dim=16, possible_values=("0", "1", "2"))),
        Pace("duration_delta", Sinusoid(dim=128, scale_factor=1000.0)),
    ),
)
