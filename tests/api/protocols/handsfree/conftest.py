import pytest

from tests.api.protocols.handsfree.client import Visitor
from tests.api.protocols.ticket.conftest import authority, llm, serve, serve_tools  # noqa: F401


@pytest.fixture
async def visit(start_api):
    """Opens a warm socket at a demo or share. With `address`, as a trusted proxy would."""
    visitors = []

    async def connect(link, origin="https://example.com", query="", address=None, **options):
        headers = {"X-Forwarded-For": address} if address else {}
        url = f"{link['socket_url']}?{query}"
        visitors.append(await Visitor.open(url, origin, additional_headers=headers, **options))
        return visitors[-1]

    yield connect
    for visitor in visitors:
        visitor.socket.transport.abort()


@pytest.fixture
def call(visit):
    """Opens a live one."""

    async def connect(link, variables=None, **options):
        visitor = await visit(link, **options)
        await visitor.start(**variables or {})
        return visitor

    return connect
