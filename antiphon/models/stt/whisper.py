"""Whisper on CTranslate2: English, greedy, several callers to a model call."""

import json
import re
from collections.abc import Sequence
from pathlib import Path

import ctranslate2
import numpy as np
from tokenizers import Tokenizer

from antiphon.audio import LISTEN_RATE
from antiphon.engine.interfaces import Samples
from antiphon.engine.scheduling.stages import Stage, Step, Work, blocking
from antiphon.engine.transcripts import SttOptions, Word, spread
from antiphon.models.catalog import ModelSpec
from antiphon.models.common import ctranslate
from antiphon.models.common.mel import FFT, HOP, LogMel
from antiphon.models.family import SttFamily
from antiphon.models.host import Host

_WINDOW_FRAMES = 3_000  # 30 s, the length it was trained on
# Clips get a lead of silence and one level. Without, base misses over half of all one-word answers.
_LEAD, _PEAK = LISTEN_RATE // 2, 0.5
# With timestamps: without them it skips sentences where the speaker changes, and gives no sign of it.
_PROMPT = ("<|startoftranscript|>", "<|en|>", "<|transcribe|>")
_MAX_TOKENS = 224
_MAX_UNHEARD = 3 * LISTEN_RATE  # a transcript that ends earlier than this stopped short
# Tokens that open or make up a caption of something other than speech, such as [Music] or ♪.
_CAPTION = re.compile(r"[\[\](){}*♩♪♫♬]")


class Whisper:
    """Keeps nothing between calls, so it is its own Recognition."""

    incremental = False
    max_seconds = 29.5

    def __init__(self, name: str, folder: Path, host: Host) -> None:
        self.device = device = host.device
        self._model = ctranslate2.models.Whisper(
            str(folder), device, compute_type=ctranslate.PRECISION[device]
        )
        self._tokenizer = Tokenizer.from_file(str(folder / "tokenizer.json"))
        ids = {token.content: i for i, token in self._tokenizer.get_added_tokens_decoder().items()}
        self._prompt = [ids[token] for token in _PROMPT]
        self._text_ids = range(ids["<|endoftext|>"])
        self._time_zero = ids["<|notimestamps|>"] + 1
        self._suppressed = json.loads((folder / "suppressed.json").read_text())
        self._log_mel = LogMel(np.load(folder / "filters.npy"))
        rows, lane = (8, host.lane) if device == "cpu" else (32, "whisper")
        self.stage = Stage(name, blocking(self._recognise), rows, rows * 2 * _WINDOW_FRAMES, lane)

    def open(self, options: SttOptions) -> "Whisper":
        return self

    def close(self) -> None:
        pass

    def transcribe(self, samples: Samples, final: bool) -> Work[list[Word]]:
        seconds = len(samples) / LISTEN_RATE
        texts: list[str] = []
        while len(samples) >= (_MAX_UNHEARD if texts else FFT):
            # The encoder's cost is fixed, and the decoder's grows with the speech.
            text, heard = yield Step(self.stage, samples, size=_WINDOW_FRAMES + len(samples) // HOP)
            texts.append(text)
            samples = samples[heard if heard > 0 else len(samples) :]
        return spread(" ".join(text for text in texts if any(map(str.isalnum, text))), 0, seconds)

    def _recognise(self, clips: Sequence[Samples]) -> list[tuple[str, int]]:
        """Each clip's words, and the sample at which they end: 0 or less if that is not known."""
        features = np.empty((len(clips), self._model.n_mels, _WINDOW_FRAMES), np.float32)
        for row, clip in zip(features, clips, strict=True):
            gain = np.float32(_PEAK / max(np.abs(clip).max(), 1e-3))
            mel = self._log_mel(np.pad(clip * gain, (_LEAD, 0)))[:, :_WINDOW_FRAMES]
            row[:, : mel.shape[1]] = mel
            row[:, mel.shape[1] :] = mel.max() - 2  # the features' floor, which is what silence gives
        limits = [min(12 + 10 * len(clip) // LISTEN_RATE, _MAX_TOKENS) for clip in clips]
        rows = self._generate(features, max(limits))
        # Nobody speaks fast enough to reach the limit: such a row is going round in a loop.
        if looping := [i for i, limit in enumerate(limits) if len(rows[i]) >= limit]:
            again = self._generate(
                features[looping], max(limits), repetition_penalty=1.3, no_repeat_ngram_size=4
            )
            for i, tokens in zip(looping, again, strict=True):
                rows[i] = tokens[: limits[i]]
        return [self._read(tokens) for tokens in rows]

    def _read(self, tokens: list[int]) -> tuple[str, int]:
        text = self._tokenizer.decode([token for token in tokens if token in self._text_ids]).strip()
        ticks = tokens[-1] - self._time_zero if tokens else 0  # of 20 ms
        return text, ticks * 2 * HOP - _LEAD

    def _generate(self, features: Samples, limit: int, **penalties: float) -> list[list[int]]:
        results = self._model.generate(
            self._model.encode(ctranslate2.StorageView.from_array(features)),
            [self._prompt] * len(features),
            beam_size=1,
            max_length=2 * limit,  # CTranslate2 keeps half for the prompt
            suppress_tokens=self._suppressed,
            **penalties,
        )
        return [result.sequences_ids[0] for result in results]


def _add_tables(folder: Path, preprocessor: Path) -> None:
    from transformers import WhisperFeatureExtractor

    filters = WhisperFeatureExtractor.from_json_file(preprocessor).mel_filters
    np.save(folder / "filters.npy", filters.T.astype(np.float32))
    tokenizer = Tokenizer.from_file(str(folder / "tokenizer.json"))
    texts = tokenizer.decode_batch([[i] for i in range(tokenizer.get_vocab_size())])
    captions = [i for i, text in enumerate(texts) if _CAPTION.search(text)]
    (folder / "suppressed.json").write_text(json.dumps([-1, *captions]))  # -1: the checkpoint's own list


def load(spec: ModelSpec, host: Host) -> Whisper:
    if host.device == "cuda":
        ctranslate.prepare_cuda()
    preprocessor = host.file(spec.repo, "preprocessor_config.json", spec.revision)
    folder = ctranslate.converted(spec, host, host.device, lambda folder: _add_tables(folder, preprocessor))
    host.report(f"Warming up {spec.id}")
    whisper = Whisper(spec.id, folder, host)
    whisper.stage.launch([np.zeros(FFT, np.float32)])()
    return whisper


FAMILY = SttFamily(load)
