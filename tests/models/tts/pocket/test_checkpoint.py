import dataclasses
import json
import re
import shutil

import pytest
import torch
from safetensors.torch import load_file, save_file

from antiphon.errors import Unavailable
from antiphon.models import loading
from antiphon.models.tts import pocket
from antiphon.models.tts.pocket import checkpoint, config
from tests.models.tts.pocket import oracles
from tests.models.tts.pocket.oracles import PHONON, POCKET


@pytest.fixture
def folder(toy_folder, tmp_path):
    return shutil.copytree(toy_folder, tmp_path / "models")


def assert_named(folder, file, reason="", spec=PHONON):
    with pytest.raises(Unavailable, match=f"{re.escape(str(file))}.*{reason}"):
        loading.load(spec, oracles.host(folder))


@pytest.mark.parametrize(
    ("name", "tensor", "reason"),
    [
        ("flow_lm.out_eos.bias", None, "out_eos.bias is missing"),
        ("flow_lm.bos_emb", torch.zeros(64), r"bos_emb is \(64,\)"),
        ("flow_lm.conditioner.sink", torch.zeros(1, 1, 32), "sink has no place"),
    ],
)
def test_a_tensor_that_is_missing_misshapen_or_strange_is_named(folder, name, tensor, reason):
    file = oracles.path(folder, PHONON, "model.safetensors")
    tensors = {
        key: held.clone() for key, held in (load_file(file) | {name: tensor}).items() if held is not None
    }
    save_file(tensors, file)
    assert_named(folder, file, reason)


def test_a_setting_that_we_cannot_honour_is_named(folder):
    file = oracles.path(folder, PHONON, "config.json")
    file.write_text(json.dumps(json.loads(file.read_text()) | {"lsd_decode_steps": 4}))
    assert_named(folder, file, "lsd_decode_steps")


@pytest.mark.parametrize(
    "tensors",
    [
        {"emb": torch.ones(9, 32)},
        {"speaker_wavs": torch.ones(1, 512, 9)},
        {"speaker_wavs": torch.ones(1, 32, 0)},
    ],
)
def test_another_models_voice_is_named(folder, tensors):
    save_file(tensors, file := oracles.path(folder, PHONON, PHONON.files[0]))
    assert_named(folder, file)


def test_phonons_weights_in_pockets_place_are_named(folder):
    for name in POCKET.files:
        shutil.copy(oracles.path(folder, PHONON, "model.safetensors"), oracles.path(folder, POCKET, name))
    assert_named(folder, oracles.path(folder, POCKET, "model.safetensors"), spec=POCKET)


def test_both_forms_of_a_pocket_voice_give_the_same_state():
    held, names = torch.randn(2, 1, 9, 16, 64), [f"transformer.layers.{i}.self_attn" for i in range(6)]
    states = [
        checkpoint._attention_state(
            {f"{name}/{part}": tensor for name in names for part, tensor in (("cache", held), length)},
            config.POCKET,
        )
        for length in (("offset", torch.tensor([7])), ("current_end", torch.zeros(7)))
    ]
    assert states[0].shape == (6, 7, 2, 16, 64)
    assert torch.equal(*states)


def test_the_order_of_the_catalogs_files_does_not_matter(toy_folder):
    specs = PHONON, dataclasses.replace(PHONON, files=PHONON.files[::-1])
    usual, backwards = (pocket.read(spec, oracles.host(toy_folder)) for spec in specs)
    torch.testing.assert_close(usual.voices, backwards.voices)
