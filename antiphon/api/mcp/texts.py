"""What the endpoint gives an assistant to read."""

from pathlib import Path

from antiphon.control.settings import ApiSettings


def overview(settings: ApiSettings) -> str:
    return _read("overview.md", settings)


def integration_guide(settings: ApiSettings) -> str:
    return _read("integration-guide.md", settings)


def _read(name: str, settings: ApiSettings) -> str:
    return Path(__file__).with_name(name).read_text(encoding="utf-8").replace("{{BASE_URL}}", settings.url)
