"""Names the file at fault when reading a model fails."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from antiphon.errors import Unavailable


@contextmanager
def reading(path: Path) -> Iterator[None]:
    """Turn any error inside into an Unavailable that names `path`."""
    try:
        yield
    except Exception as error:  # tokenizers and ONNX Runtime raise nothing narrower
        reason = f"{error} is missing" if isinstance(error, KeyError) else str(error).partition("\n")[0]
        raise Unavailable(f"{path} is damaged or belongs to another model: {reason}") from error
