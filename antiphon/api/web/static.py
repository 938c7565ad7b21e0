"""Serving the package's own files. They are public, and are the only responses that are compressed."""

import mimetypes
from pathlib import Path

from fastapi import APIRouter, Response
from starlette.middleware.gzip import GZipMiddleware
from starlette.routing import Route
from starlette.staticfiles import StaticFiles
from starlette.types import Scope

mimetypes.add_type("text/javascript", ".js")  # Python 3.11 has an obsolete type, which gets no charset


class _Files(StaticFiles):
    def __init__(self, path: Path, headers: dict[str, str]) -> None:
        super().__init__(directory=path.parent, follow_symlink=True)
        self._name, self._headers = path.name, headers

    def get_path(self, scope: Scope) -> str:
        return self._name.format_map(scope["path_params"])

    async def get_response(self, path: str, scope: Scope) -> Response:
        response = await super().get_response(path, scope)
        response.headers.update(self._headers)
        return response


def add_files(router: APIRouter, url: str, path: Path, headers: dict[str, str] | None = None) -> None:
    """Serve the file at `path`. Its last part may be a {parameter} of `url`, to serve a whole folder."""
    files = _Files(path, {"Cache-Control": "no-cache"} | (headers or {}))  # browsers revalidate by ETag
    # Compressing on the event loop would hold up calls' audio.
    router.routes.append(Route(url, GZipMiddleware(files, thread_minimum_size=0), methods=["GET"]))
