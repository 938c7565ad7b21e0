import pytest

from tests.models.stt.moonshine import fitted, oracle


@pytest.fixture(scope="session")
def toy(tmp_path_factory):
    """A checkpoint's folder, and transformers' model of it."""
    folder = tmp_path_factory.mktemp("toy")
    return folder, oracle.save_seeded(oracle.toy_config(), folder)


@pytest.fixture(scope="session")
def tiny(tmp_path_factory):
    return fitted.fit(tmp_path_factory.getbasetemp())
