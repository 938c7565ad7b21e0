"""CORS on /mcp, so that a page on an allowed origin can call it and read its errors."""

from starlette.middleware.cors import CORSMiddleware
from starlette.requests import HTTPConnection
from starlette.types import ASGIApp, Receive, Scope, Send

from antiphon.api.state import services_of
from antiphon.control.tenancy.access import any_project_allows


class McpCors:
    """A preflight has no key, so any project's origin passes here. The route checks the key's own project."""

    def __init__(self, app: ASGIApp) -> None:
        self._app = app

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        app = self._app
        if scope["type"] == "http" and scope["path"] == "/mcp":
            request = HTTPConnection(scope)
            origin = request.headers.get("origin")
            if origin and await any_project_allows(services_of(request), origin):
                app = CORSMiddleware(
                    app,
                    allow_origins=[origin],
                    allow_methods=["GET", "POST", "DELETE"],  # clients try all three, and must see the 405s
                    allow_headers=["*"],
                    expose_headers=["Retry-After", "WWW-Authenticate"],
                )
        await app(scope, receive, send)
