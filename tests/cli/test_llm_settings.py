import argparse

import pytest

from antiphon.cli import settings
from antiphon.errors import InvalidInput


@pytest.mark.parametrize(
    ("url", "sent"),
    [
        (None, True),
        ("https://openrouter.ai/api/v1/", True),
        ("http://openrouter.ai/api/v1", False),
        ("https://openrouter.ai.example/v1", False),
        ("http://127.0.0.1:9000/v1", False),
    ],
)
def test_the_openrouter_key_is_for_openrouter_alone(monkeypatch, url, sent):
    monkeypatch.setenv("OPENROUTER_API_KEY", "general")
    flags = argparse.Namespace(llm_base_url=url)
    assert bool(settings.read(flags).llm_api_key) == sent
    monkeypatch.setenv("ANTIPHON_LLM_API_KEY", "specific")
    assert settings.read(flags).llm_api_key.get_secret_value() == "specific"


def test_extra_request_fields_come_as_json_or_a_table(tmp_path):
    (config := tmp_path / "antiphon.toml").write_text("[llm-extra-body]\ntop-k = {a-b = 1}\n")
    assert settings.read(argparse.Namespace(config=config)).llm_extra_body == {"top-k": {"a-b": 1}}
    assert settings.read(argparse.Namespace(llm_extra_body='{"a": null}')).llm_extra_body == {"a": None}
    for bad in ("{", "[]", '{"model": "other"}'):
        with pytest.raises(InvalidInput, match="llm_extra_body"):
            settings.read(argparse.Namespace(llm_extra_body=bad))
