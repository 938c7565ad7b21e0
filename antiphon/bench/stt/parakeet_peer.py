"""Parakeet as transformers runs it: float32 on the CPU, and float16 on a GPU."""

import msgspec
import torch
import transformers
from transformers.models.parakeet.feature_extraction_parakeet import ParakeetFeatureExtractor

from antiphon.audio import LISTEN_RATE
from antiphon.engine.interfaces import Samples
from antiphon.models.stt.parakeet import features
from antiphon.models.stt.parakeet.checkpoint import HOP, Checkpoint


class _Extractor(ParakeetFeatureExtractor):
    """Its own constructor needs librosa, only for the mel filters."""

    def __init__(self, mels: int) -> None:
        transformers.SequenceFeatureExtractor.__init__(self, mels, LISTEN_RATE, padding_value=0.0)
        self.hop_length, self.n_fft, self.win_length = HOP, features.FFT, features.WINDOW
        self.preemphasis, self.mel_filters = features.PREEMPHASIS, features.mel_filters(mels).T


class TransformersParakeet:
    def __init__(self, source: Checkpoint, device: str = "cpu") -> None:
        settings, self._blank = msgspec.to_builtins(source.config), source.config.vocab_size - 1
        self._device, self._dtype = device, torch.float16 if device == "cuda" else torch.float32
        config = transformers.ParakeetTDTConfig(**settings, blank_token_id=self._blank)
        transformers.logging.disable_progress_bar()
        self.model = transformers.ParakeetForTDT.from_pretrained(
            None, config=config, state_dict=dict(source.tensors), dtype=self._dtype
        ).to(device)
        durations = range(self._blank + 1, self._blank + 1 + len(config.durations))
        self.model.generation_config.update(
            decoder_start_token_id=self._blank, suppress_tokens=list(durations)
        )
        self.extract = _Extractor(source.config.encoder_config.num_mel_bins)

    @torch.inference_mode()
    def tokens(self, samples: Samples) -> list[tuple[int, int]]:
        """Each token, and the row of the encoder on which it was emitted."""
        inputs = self.extract(samples, sampling_rate=LISTEN_RATE, return_tensors="pt")
        made = self.model.generate(
            **inputs.to(self._device, dtype=self._dtype), max_new_tokens=len(samples) // HOP + 10
        )
        rows = made.durations[0].cumsum(0) - made.durations[0]
        return [
            pair
            for pair in zip(made.sequences[0].tolist(), rows.tolist(), strict=True)
            if pair[0] != self._blank
        ]
