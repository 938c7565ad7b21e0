"""Dockerfile.cuda and the compose file, as far as they can be run without a container engine."""

import argparse
import json
import os
import re
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

import httpx
import pytest
from huggingface_hub.constants import HF_HUB_CACHE

from antiphon.cli import settings, supervisor
from tests import load, support
from tests import server as servers
from tests.api.support import bearer
from tests.deploy import programs
from tests.support import ROOT, until

LOAD_CUBLAS = """
import contextlib
from antiphon.errors import Unavailable
from antiphon.models.common.ctranslate import prepare_cuda
with contextlib.suppress(Unavailable):  # without a GPU
    prepare_cuda()
assert "libcublas.so.12" in open("/proc/self/maps").read()
"""


def stages(root=""):
    """Each stage's (instruction, argument) pairs, with the image's own folders moved under `root`."""
    text = (ROOT / "Dockerfile.cuda").read_text().replace("\\\n", "")
    text = re.sub(r"(?<=[ =])/(opt/antiphon|models|cache|data)\b", rf"{root}/\1", text)
    return [re.findall(r"^([A-Z]+) (.*)", stage, re.M) for stage in re.split("^FROM ", text, flags=re.M)[1:]]


def variables(stage):
    return dict(pair.split("=", 1) for pair in shlex.split(dict(stage)["ENV"]))


def test_the_build_context_has_what_the_wheel_needs_and_the_server_knows_each_variable():
    build, final = stages()
    copied = {source for name, argument in build if name == "COPY" for source in argument.split()[:-1]}
    assert copied == set(re.findall("^!(.*)", (ROOT / ".dockerignore").read_text(), re.M))
    assert {"antiphon", "docs", "README.md"} <= copied

    chart = ROOT / "deploy/helm/antiphon/templates"
    files = (
        ROOT / "Dockerfile.cuda",
        ROOT / "deploy/compose.yaml",
        ROOT / "deploy/env.example",
        *chart.iterdir(),
    )
    named = {name.lower() for file in files for name in re.findall(r"ANTIPHON_([A-Z_]+)", file.read_text())}
    assert named - set(settings.Settings.model_fields) == {"config"}
    assert f"runAsUser: {dict(final)['USER'].split(':')[0]}" in (chart / "deployment.yaml").read_text()


@pytest.mark.slow
async def test_its_install_and_start_steps_give_a_healthy_server(tmp_path):
    build, final = stages(tmp_path)
    source = tmp_path / "src"
    source.mkdir()
    for name, argument in build:
        if name == "COPY":
            *paths, target = argument.split()
            for path in map(ROOT.joinpath, paths):
                (shutil.copytree if path.is_dir() else shutil.copy)(path, source / target)
        elif name == "RUN":
            path = f"{Path(sys.executable).parent}:{os.environ['PATH']}"
            programs.run(
                "sh", "-c", re.sub(r"--mount=\S+", "", argument), cwd=source, env=os.environ | {"PATH": path}
            )
    shutil.rmtree(source)

    port = load.free_port()
    env = variables(final) | {
        "PATH": variables(final)["PATH"].replace("$PATH", "/usr/bin:/bin"),
        "ANTIPHON_HOST": "127.0.0.1",
        "ANTIPHON_PORT": str(port),
        "ANTIPHON_DEVICE": "auto",
        "ANTIPHON_API_KEY": servers.API_KEY,
        "ANTIPHON_LLM_BASE_URL": f"http://127.0.0.1:{load.free_port()}/v1",
        "ANTIPHON_MODELS_DIR": str(support.MODELS_DIR),
        "HF_HUB_CACHE": HF_HUB_CACHE,
        "HF_HUB_OFFLINE": "1",
    }
    options = {"env": env, "cwd": tmp_path}
    programs.run("python", "-c", LOAD_CUBLAS, **options)

    def healthy():
        check = dict(final)["HEALTHCHECK"].partition("CMD")[2]
        return subprocess.run(check, shell=True, capture_output=True, **options).returncode == 0

    assert not healthy()
    command = json.loads(dict(final)["ENTRYPOINT"]) + json.loads(dict(final)["CMD"])
    with programs.background(tmp_path / "log", *command, *servers.SMALL_MODELS, **options) as server:
        await until(lambda: "is ready" in (tmp_path / "log").read_text() or server.poll(), 600)
        assert healthy(), (tmp_path / "log").read_text()
        async with httpx.AsyncClient(base_url=f"http://127.0.0.1:{port}", timeout=60) as http:
            speech = await http.post("/v1/speech", json={"text": "Hello."}, headers=bearer(servers.API_KEY))
            assert len(speech.content) > 10_000
            assert (await http.get("/llms.txt")).is_success
        server.terminate()
        assert server.wait(60) == 0
    assert all(any((tmp_path / volume).iterdir()) for volume in ("cache/antiphon", "data"))


@pytest.mark.slow
def test_compose_needs_its_secrets_and_adds_the_llm_when_asked(tmp_path, monkeypatch):
    programs.require("docker-compose")
    shutil.copy(ROOT / "deploy/compose.yaml", tmp_path)
    command = ("docker-compose", "--file", tmp_path / "compose.yaml", "config", "--format=json")
    example = (ROOT / "deploy/env.example").read_text()

    def services(env):
        (tmp_path / ".env").write_text(env)
        return json.loads(programs.run(*command))["services"]

    with pytest.raises(AssertionError, match="set it in deploy/"):
        services(example)
    filled = re.sub(r"^(\w+)=$", r"\1=for-\1", example, flags=re.M)
    assert set(services(filled)) == {"antiphon", "postgres"}
    everything = services(re.sub(r"^#(?=\w)", "", filled, flags=re.M))
    for name, value in everything["antiphon"]["environment"].items():
        monkeypatch.setenv(name, value)
    read = settings.read(argparse.Namespace())
    assert f"--model={read.llm_model}" in everything["llm"]["command"]
    minutes, seconds = map(int, re.findall(r"\d+", everything["antiphon"]["stop_grace_period"]))
    assert 60 * minutes + seconds > read.drain_seconds + supervisor.CLOSING_SECONDS
