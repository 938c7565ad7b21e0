import contextlib
import logging
import os

import pytest

from antiphon.cli import console


@pytest.fixture(autouse=True)
def plain_logs(monkeypatch):
    monkeypatch.setattr(console, "json_lines", False)


@contextlib.contextmanager
def terminal():
    """Makes stdout a terminal, and yields its screen."""
    screen, device = os.openpty()
    with os.fdopen(screen) as shown, os.fdopen(device, "w") as stdout, contextlib.redirect_stdout(stdout):
        yield shown


def test_a_terminal_gets_the_secret_and_no_file_does(tmp_path):
    with terminal() as screen:
        console.show_secret("Key", "hunter2", tmp_path / "key.txt")
        assert screen.readline() == "Key: hunter2\n"
    assert not list(tmp_path.iterdir())


def test_captured_output_gets_the_path_of_a_private_file(tmp_path, capsys):
    path = tmp_path / "key.txt"
    path.write_text("an earlier one, which anyone could read")
    path.chmod(0o644)
    console.show_secret("Key", "hunter2", path)
    assert capsys.readouterr().out == f"Key: see {path}\n"
    assert path.read_text() == "hunter2\n" and path.stat().st_mode & 0o777 == 0o600
    assert list(tmp_path.iterdir()) == [path]

    console.show_secret("Key", "hunter2", tmp_path / "missing" / "key.txt")
    printed = capsys.readouterr().out
    assert "No such file" in printed and "hunter2" not in printed


def test_json_logs_get_no_secret_even_on_a_terminal(tmp_path, monkeypatch, caplog):
    monkeypatch.setattr(console, "json_lines", True)
    with terminal(), caplog.at_level(logging.INFO, "antiphon"):
        console.show_secret("Key", "hunter2", tmp_path / "key.txt")
    assert caplog.messages == [f"Key: see {tmp_path / 'key.txt'}"]
