"""Which packages a bare GPU host has, which the bundle brings, and which the run does without."""

import importlib.metadata
import tomllib

from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

from tests.cuda.paths import ROOT

PYTHON = "3.12"
# The host must have these, and what they require. Usual PyTorch images do.
HOST = (
    *("torch", "triton", "transformers", "numpy", "onnx", "onnxruntime", "safetensors", "tokenizers"),
    *("huggingface-hub", "aiohttp", "httpx", "grpcio", "protobuf", "uvloop", "psutil", "prometheus-client"),
    *("filelock", "jinja2", "regex", "rich", "pytest", "hypothesis"),
)
# The run does without compressed audio, Whisper, the embedded LLM, PostgreSQL, the gRPC API,
# keyterms, naming a file's language, recording calls, exporting traces and Kokoro's 8 bits on the CPU.
# docopt has no wheel, and only num2words's own command uses it.
LEFT_OUT = (
    *("av", "ctranslate2", "psycopg", "docopt", "py3langid", "pyspellchecker"),
    *("grpcio-tools", "grpcio-health-checking", "grpcio-reflection", "obstore", "numba"),
    *(
        "opentelemetry-sdk",
        "opentelemetry-exporter-otlp-proto-grpc",
        "opentelemetry-exporter-otlp-proto-http",
    ),
)
# What replaying a recording needs. Every part has these, so that each works by itself.
REPLAY = ("msgspec", "soxr", "anyascii", "num2words", "cachetools")

_HOST_MARKERS = {"python_version": PYTHON, "python_full_version": f"{PYTHON}.0", "sys_platform": "linux"}


def everything():
    """What the whole run needs."""
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
    return [*project["dependencies"], "pytest-asyncio"]


def closure(requirements, without=()):
    """The names of these packages and of all that they require, by the metadata of the installed ones."""
    seen, waiting = set(), [(line, "") for line in requirements]
    while waiting:
        line, parents_extra = waiting.pop()
        wanted = Requirement(line)
        name = canonicalize_name(wanted.name)
        applies = not wanted.marker or wanted.marker.evaluate(_HOST_MARKERS | {"extra": parents_extra})
        for extra in ("", *wanted.extras):
            if applies and name not in without and (name, extra) not in seen:
                seen.add((name, extra))
                waiting += [(each, extra) for each in importlib.metadata.requires(name) or ()]
    return {name for name, _ in seen}


def to_carry(requirements):
    """As NAME==VERSION, with the versions that are installed here."""
    names = closure(requirements, without=(*HOST, *LEFT_OUT))
    return [f"{name}=={importlib.metadata.version(name)}" for name in sorted(names)]


def hide_all_but(requirements, folder, without=()):
    """With `folder` on PYTHONPATH, Python can import only the host's packages and `requirements`."""
    kept = closure((*HOST, *requirements), without=(*LEFT_OUT, *without)) | {"antiphon"}
    owners = importlib.metadata.packages_distributions().items()
    hidden = sorted(module for module, names in owners if kept.isdisjoint(map(canonicalize_name, names)))
    (folder / "sitecustomize.py").write_text(f"import sys\nsys.modules.update(dict.fromkeys({hidden}))\n")
