import contextlib

import httpx
import pytest

from tests.api.console.provider import Provider
from tests.api.protocols.ticket.conftest import authority, llm, serve, serve_tools  # noqa: F401
from tests.api.protocols.ticket.test_mcp_tools import shop  # noqa: F401
from tests.api.protocols.ticket.test_webhooks import receiver  # noqa: F401
from tests.api.support import ok
from tests.api.web.browser import launch  # noqa: F401


@pytest.fixture
async def provider():
    async with Provider().serve() as provider:
        yield provider


@pytest.fixture
async def visit():
    """An HTTP client of the console's routes that keeps cookies, signed in by a link if given one."""
    async with contextlib.AsyncExitStack() as stack:

        async def start(api, link=None):
            options = {"trust_env": False, "verify": False, "timeout": 60}  # no TLS set-up
            client = httpx.AsyncClient(
                base_url=f"{api.url}/console/api", headers={"Origin": api.origin}, **options
            )
            await stack.enter_async_context(client)
            if link:
                ok(await client.post("/link", json={"token": link.partition("#")[2]}))
            return client

        yield start
