"""CORS on /mcp, so that a page on an allowed origin can call it and read its errors."""

import asyncio

from starlette.middleware.cors import CORSMiddleware
from starlette.requests import HTTPConnection
from starlette.types import ASGIApp, Receive, Scope, Send

from antiphon.api.state import services_of
from antiphon.control.services import Services
from antiphon.control.tenancy.access import origins_of_all_projects


class McpCors:
    """A preflight has no key, so any project's origin passes here. The route checks the key's own project."""

    def __init__(self, app: ASGIApp) -> None:
        self._app = app
        self._reading: asyncio.Task[set[str]] | None = None

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        app = self._app
        if scope["type"] == "http" and scope["path"] == "/mcp":
            request = HTTPConnection(scope)
            origin = request.headers.get("origin")
            if origin and origin in await self._origins(services_of(request)):
                app = CORSMiddleware(
                    app,
                    allow_origins=[origin],
                    allow_methods=["GET", "POST", "DELETE"],  # clients try all three, and must see the 405s
                    allow_headers=["*"],
                    expose_headers=["Retry-After", "WWW-Authenticate"],
                )
        await app(scope, receive, send)

    async def _origins(self, services: Services) -> set[str]:
        """Requests that arrive together share one read, since no rate limit has checked them yet."""
        if self._reading is None or self._reading.done():
            self._reading = asyncio.create_task(origins_of_all_projects(services))
        return await asyncio.shield(self._reading)
