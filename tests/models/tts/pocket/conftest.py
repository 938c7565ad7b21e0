import pytest

from tests.models.tts.pocket import oracles


@pytest.fixture(scope="session")
def toy_folder(tmp_path_factory):
    """A models folder with a small Phonon that never signals its end."""
    oracles.save_phonon(folder := tmp_path_factory.mktemp("toy"), oracles.TOY)
    return folder


@pytest.fixture
def toy(toy_folder):
    return oracles.load(toy_folder, oracles.PHONON, workers=2)
