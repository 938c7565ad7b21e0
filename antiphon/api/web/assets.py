"""Files that are held in memory and served with a validator."""

import gzip
import hashlib
from pathlib import Path

from fastapi import Request, Response

from antiphon.control.errors import NotFound

_MEDIA_TYPES = {".html": "text/html", ".css": "text/css", ".js": "text/javascript", ".svg": "image/svg+xml"}


class Asset:
    def __init__(self, content: bytes, media_type: str, headers: dict[str, str] | None = None) -> None:
        self._content = content
        self._compressed = gzip.compress(content)
        self._media_type = media_type
        self._tag = f'W/"{hashlib.sha256(content).hexdigest()[:32]}"'
        self._headers = {"Cache-Control": "no-cache", "ETag": self._tag, "Vary": "Accept-Encoding"}
        self._headers |= headers or {}

    def respond(self, request: Request) -> Response:
        if self._tag in request.headers.get("if-none-match", ""):
            return Response(None, 304, self._headers)
        if "gzip" in request.headers.get("accept-encoding", ""):
            return Response(
                self._compressed, 200, self._headers | {"Content-Encoding": "gzip"}, self._media_type
            )
        return Response(self._content, 200, self._headers, self._media_type)


class Folder:
    """The web files directly inside a folder of the package."""

    def __init__(self, path: Path, headers: dict[str, str] | None = None) -> None:
        self._assets = {
            file.name: Asset(file.read_bytes(), _MEDIA_TYPES[file.suffix], headers)
            for file in path.iterdir()
            if file.suffix in _MEDIA_TYPES
        }

    def respond(self, request: Request, name: str) -> Response:
        if name not in self._assets:
            raise NotFound("There is no such file.")
        return self._assets[name].respond(request)
