"""The manual as plain text for coding agents, in the form of llmstxt.org."""

import functools
import re
from pathlib import Path

from antiphon.control.errors import NotFound

_HERE = Path(__file__).parent
# A wheel carries the pages in this package. A checkout has them at its root.
_ROOT = _HERE if (_HERE / "docs").is_dir() else _HERE.parents[2]
_SUMMARY = (
    "Antiphon is a self-hosted voice-agent server. It transcribes a caller, asks an LLM, runs its tools "
    "and speaks the reply, over a push-to-talk socket or a hands-free one."
)
_LAST = "hands-free.md"  # readers of the frame protocol look for it at the end
_PAGE_LINK = re.compile(r"\]\((?:docs/|\.\./)?([\w-]+\.md)")


@functools.cache
def _pages() -> dict[str, str]:
    docs = sorted((_ROOT / "docs").glob("*.md"), key=lambda path: (path.name == _LAST, path.name))
    return {path.name: path.read_text(encoding="utf-8") for path in (_ROOT / "README.md", *docs)}


def page(url: str, name: str) -> str:
    """With its links to other pages made absolute."""
    if name not in _pages():
        raise NotFound("There is no such page. /llms.txt lists them.")
    return _PAGE_LINK.sub(lambda link: f"]({url}/docs/{link[1]}", _pages()[name])


def index(url: str) -> str:
    pages = "".join(_entry(url, name, text) for name, text in _pages().items())
    return (
        f"{_heading(url)}## Docs\n\n{pages}\n## Optional\n\n"
        f"- [Every page in one file]({url}/llms-full.txt)\n"
        f"- [OpenAPI]({url}/openapi.json): The HTTP routes and their shapes.\n"
    )


def everything(url: str) -> str:
    return _heading(url) + "\n".join(page(url, name) for name in _pages())


def _heading(url: str) -> str:
    return f"# Antiphon\n\n> {_SUMMARY}\n\nThis server is at {url}. Use that address in the examples.\n\n"


def _entry(url: str, name: str, text: str) -> str:
    """A page's title, and the first sentence of its prose."""
    title, _, body = text.partition("\n")
    prose = next((block for block in body.strip().split("\n\n") if re.match(r"\w|`[^`]", block)), "")
    sentence = re.split(r"(?<=\.) ", " ".join(prose.split()))[0]
    sentence = re.sub(r"\[([^]]*)\]\([^)]*\)", r"\1", sentence)
    return f"- [{title.lstrip('# ')}]({url}/docs/{name}): {sentence}\n"
