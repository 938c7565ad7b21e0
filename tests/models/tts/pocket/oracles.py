"""Seeded checkpoints laid out as the makers publish theirs, and what the makers' runtimes say with them."""

import dataclasses
import string
from unittest import mock

import msgspec
import numpy as np
import torch
from safetensors.torch import save_file
from tokenizers import Tokenizer, decoders, models, pre_tokenizers

from antiphon.audio import to_samples
from antiphon.bench.tts import makers as tts_makers
from antiphon.engine.scheduling.stages import Step
from antiphon.models import catalog
from antiphon.models.host import Host
from antiphon.models.tts import pocket
from antiphon.models.tts.pocket import config, scripted
from antiphon.models.tts.pocket.sizing import Sizing
from antiphon.models.tts.pocket.synthesiser import FlowSynthesiser
from antiphon.models.tts.pocket.variants import TEMPERATURE
from tests.models.tts.pocket import rust_noise

POCKET, PHONON = (catalog.find("tts", provider) for provider in ("pocket", "phonon"))

TOY = msgspec.structs.replace(
    config.PHONON,
    flow_lm=msgspec.structs.replace(
        config.PHONON.flow_lm,
        d_model=32,
        num_heads=1,
        num_layers=2,
        dim_feedforward=64,
        flow_dim=16,
        lut_dim=8,
    ),
    mimi=msgspec.structs.replace(
        config.PHONON.mimi,
        dimension=32,
        n_filters=16,
        ratios=(24, 20),
        transformer_num_heads=1,
        transformer_num_layers=1,
        transformer_context=10,
        transformer_dim_feedforward=32,
    ),
    eos_threshold=1e9,
)


def letters():
    """A token for each letter. Unlike the one for timing it can be decoded, which the makers' runtimes do."""
    entries = ["<unk>", "▁", *string.ascii_letters, *string.punctuation, *map(str, range(4000))][:4000]
    tokenizer = Tokenizer(models.BPE({entry: i for i, entry in enumerate(entries)}, [], unk_token="<unk>"))
    tokenizer.pre_tokenizer, tokenizer.decoder = pre_tokenizers.Metaspace(), decoders.Metaspace()
    return tokenizer


def host(folder, device="cpu"):
    return Host(device, folder, folder)


def path(folder, spec, name):
    """Where the catalog's file that ends with `name` goes in a models folder."""
    repo, file, _ = spec.source(next(file for file in spec.files if file.endswith(name)))
    (folder / repo / file).parent.mkdir(parents=True, exist_ok=True)
    return folder / repo / file


def load(folder, spec, device="cpu", dtype=torch.float32, pieces=8, pages=400, buckets=(), workers=1):
    sizing = Sizing(device, dtype, pieces, pages, buckets, workers=workers)
    return FlowSynthesiser(spec.provider, pocket.read(spec, host(folder)), sizing)


class Pocket:
    """Their model names the tensors and shapes, and their code makes the voice's file."""

    spec = POCKET

    def __init__(self, folder):
        letters().save(str(tokenizer := path(folder, POCKET, "tokenizer.json")))
        self._model = model = tts_makers.pocket_runtime(tokenizer)
        from pocket_tts import export_model_state
        from pocket_tts.modules.stateful_module import init_states

        tensors = {name: scripted.draw(name, held.shape) for name, held in model.state_dict().items()}
        tensors["flow_lm.out_eos.bias"][:] = -5.45  # so that few frames signal the end
        tensors = {name: tensor.bfloat16() for name, tensor in tensors.items()}
        model.load_state_dict(tensors)
        save_file(tensors, path(folder, POCKET, "model.safetensors"))
        self._state = init_states(model.flow_lm, 1, 30)  # longer than the voice, so it ends in NaNs
        with torch.no_grad():
            model._run_flow_lm_and_increment_step(
                self._state, audio_conditioning=scripted.draw("voice", (1, 21, 1024))
            )
        export_model_state(self._state, path(folder, POCKET, "alba.safetensors"))

    def say(self, text, voice, seed):
        rows = iter([np.zeros(32, np.float32), *noise(seed, 400)])  # it draws once for the text too
        with mock.patch("torch.nn.init.normal_", lambda out, **_: out.copy_(torch.from_numpy(next(rows)))):
            return self._model.generate_audio(self._state, text).numpy()


def save_phonon(folder, sizes):
    """Returns the folder that ptts reads. Voices differ in length, and tensors that are not used abound."""
    source = scripted.checkpoint("phonon", PHONON.voices, sizes)
    extra = sizes.phonon_shapes()[1] | {"flow_lm.conditioner.learnt_padding": (1, 1, sizes.flow_lm.d_model)}
    tensors = source.tensors | {name: scripted.draw(name, shape) for name, shape in extra.items()}
    tensors = {name: held.bfloat16() if name.startswith("flow") else held for name, held in tensors.items()}
    voices = {name: held[: 125 - 29 * index] for index, (name, held) in enumerate(source.voices.items())}
    own = folder / PHONON.repo
    tts_makers.save_phonon(
        dataclasses.replace(source, config=sizes, tensors=tensors, voices=voices, tokenizer=letters()), own
    )
    for voice, file in zip(PHONON.voices, PHONON.files, strict=False):
        path(folder, PHONON, file).write_bytes((own / f"voices/{voice}.safetensors").read_bytes())
    return own


class Phonon:
    """ptts refuses a checkpoint with a tensor too few or too many, which checks our idea of the layout."""

    spec = PHONON

    def __init__(self, folder, sizes=None):
        import ptts

        sizes = sizes or msgspec.structs.replace(config.PHONON, eos_threshold=0.19)
        self._model = ptts.TTS(str(save_phonon(folder, sizes)), lang="en")

    def say(self, text, voice, seed):
        return self._model.synth(text, voice=voice, seed=seed)


def noise(seed, frames):
    return rust_noise.normal(seed, frames * 32).reshape(frames, 32) * np.float32(TEMPERATURE**0.5)


def speak(model, text, voice, seed, speed=1.0):
    """`model.speak` on the noise that the oracles use."""
    work = model.speak(text, voice, speed)
    with mock.patch.object(model, "draw_noise", lambda frames: noise(seed, frames)):
        item = next(work)
    try:
        while True:
            item = work.send((yield item))
    except StopIteration:
        return
    finally:
        work.close()


def churn(works, joins_every=2):
    """Each work's samples, when one joins the batch every few steps and each leaves at its end."""
    heard, waiting, steps, turn = [[] for _ in works], list(enumerate(works)), {}, 0

    def advance(index, reply):
        try:
            item = works[index].send(reply)
            while not isinstance(item, Step):
                heard[index].append(item)
                item = next(works[index])
            steps[index] = item
        except StopIteration:
            del steps[index]

    while waiting or steps:
        if waiting and turn % joins_every == 0:
            advance(waiting.pop(0)[0], None)
        turn += 1
        for stage in {step.stage: None for step in steps.values()}:
            # Newest first, so that rows move about.
            batch = [index for index in reversed(steps) if steps[index].stage is stage]
            for index, reply in zip(batch, stage.launch([steps[i].input for i in batch])(), strict=True):
                advance(index, reply)
    return [to_samples(np.concatenate(chunks)) for chunks in heard]


def worst_frame(got, wanted):
    """The largest relative error of any frame."""
    assert len(got) == len(wanted), (len(got) / config.FRAME, len(wanted) / config.FRAME)
    got, wanted = (samples.reshape(-1, config.FRAME) for samples in (got, wanted.clip(-1, 1)))
    return (np.linalg.norm(got - wanted, axis=1) / np.linalg.norm(wanted, axis=1)).max()
