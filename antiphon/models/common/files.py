"""Names the file at fault when reading a model fails."""

import json
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

from safetensors import safe_open

from antiphon.errors import Unavailable


@contextmanager
def reading(path: Path) -> Iterator[None]:
    """Turn any error inside into an Unavailable that names `path`."""
    try:
        yield
    except Exception as error:  # tokenizers and ONNX Runtime raise nothing narrower
        reason = f"{error} is missing" if isinstance(error, KeyError) else str(error).partition("\n")[0]
        raise Unavailable(f"{path} is damaged or belongs to another model: {reason}") from error


def require_whole(paths: Iterable[Path]) -> None:
    """Name a JSON or safetensors file that is cut short, before a library that would not say which."""
    for path in paths:
        with reading(path):
            if path.suffix == ".json":
                json.loads(path.read_bytes())
            elif path.suffix == ".safetensors":
                safe_open(path, "numpy")  # checks the header against the file's length
