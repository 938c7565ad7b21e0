"""The usual way to run each recogniser. None streams, so each is given a whole utterance at `stop`."""

import time
from collections.abc import Callable, Sequence
from typing import NamedTuple, TypeAlias

from antiphon import audio
from antiphon.bench.stt.callers import Waits
from antiphon.bench.stt.clips import Clip
from antiphon.engine.interfaces import Samples
from antiphon.errors import Unavailable
from antiphon.models.catalog import ModelSpec
from antiphon.models.host import Host

Transcribe: TypeAlias = Callable[[Samples], str]


class Peer(NamedTuple):
    package: str
    open: Callable[[ModelSpec, Host, bool], Transcribe]  # the last argument asks for seeded weights


def open_peer(spec: ModelSpec, host: Host, seeded: bool) -> Transcribe:
    if spec.provider not in PEERS:
        raise Unavailable(f"There is no peer for {spec.provider}.")
    return PEERS[spec.provider].open(spec, host, seeded)


def measure(spec: ModelSpec, host: Host, clips: Sequence[Clip], seeded: bool) -> Waits:
    """One caller, with the machine to itself."""
    transcribe = open_peer(spec, host, seeded)
    transcribe(audio.to_samples(clips[0].pcm))  # to warm it
    waits = Waits()
    for clip in clips:
        samples, start = audio.to_samples(clip.pcm), time.perf_counter()
        waits.heard.append((clip, transcribe(samples)))
        waits.finals.append(time.perf_counter() - start)
    return waits


def _whisper(spec: ModelSpec, host: Host, seeded: bool) -> Transcribe:
    from faster_whisper import WhisperModel
    from faster_whisper.feature_extractor import FeatureExtractor

    from antiphon.models.common import ctranslate

    folder = ctranslate.converted(spec, host, host.device)
    model = WhisperModel(str(folder), host.device, compute_type=ctranslate.PRECISION[host.device])
    model.feature_extractor = FeatureExtractor(model.model.n_mels)

    def transcribe(samples: Samples) -> str:
        segments, _ = model.transcribe(samples, "en", beam_size=1, temperature=0, without_timestamps=True)
        return "".join(segment.text for segment in segments)

    return transcribe


def _parakeet(spec: ModelSpec, host: Host, seeded: bool) -> Transcribe:
    from antiphon.bench.stt.parakeet_peer import TransformersParakeet
    from antiphon.models.stt.parakeet import checkpoint, random_weights

    source = random_weights.checkpoint() if seeded else checkpoint.read(host.files(spec))
    peer = TransformersParakeet(source, host.device)
    return lambda samples: source.tokenizer.decode([token for token, _ in peer.tokens(samples)])


def _moonshine(spec: ModelSpec, host: Host, seeded: bool) -> Transcribe:
    import msgspec
    import torch
    import transformers

    from antiphon.models.stt.moonshine import checkpoint, scripted, sizing

    source = scripted.checkpoint() if seeded else checkpoint.read(host.files(spec))
    settings = msgspec.to_builtins(source.config)
    for stack in (settings, settings["encoder_config"]):
        stack["num_key_value_heads"] = stack["num_attention_heads"]
    # The same windows as ours, in the form that transformers reads.
    windows = [[behind + 1, ahead + 1] for behind, ahead in source.config.encoder_config.windows]
    settings["encoder_config"]["sliding_windows"] = windows
    config = transformers.MoonshineStreamingConfig(
        **settings, decoder_start_token_id=settings["bos_token_id"]
    )
    dtype = sizing.PRECISION[host.device]
    transformers.logging.disable_progress_bar()
    tensors = {
        name if name == "proj_out.weight" else f"model.{name}": t for name, t in source.tensors.items()
    }
    model = transformers.MoonshineStreamingForConditionalGeneration.from_pretrained(
        None, config=config, state_dict=tensors, dtype=dtype
    ).to(host.device)
    model.generation_config.max_length = None  # or each call warns that two limits are set
    extractor = transformers.Wav2Vec2FeatureExtractor(do_normalize=False, return_attention_mask=True)

    def transcribe(samples: Samples) -> str:
        lengths = {"max_new_tokens": sizing.token_limit(len(samples))}
        if seeded:  # as many as our script says, and the end token
            count = len(samples) * scripted.TOKENS_PER_SECOND // audio.LISTEN_RATE + 1
            lengths = {"min_new_tokens": count, "max_new_tokens": count}
        inputs = extractor(
            samples,
            sampling_rate=audio.LISTEN_RATE,
            padding=True,
            pad_to_multiple_of=checkpoint.HOP,
            return_tensors="pt",
        )
        with torch.inference_mode():
            tokens = model.generate(**inputs.to(host.device, dtype=dtype), **lengths)
        return source.tokenizer.decode(tokens[0].tolist())

    return transcribe


# By provider. One that is not here is timed alone.
PEERS = {
    "parakeet": Peer("transformers", _parakeet),
    "moonshine": Peer("transformers", _moonshine),
    "whisper": Peer("faster-whisper", _whisper),
}
