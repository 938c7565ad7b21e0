import contextlib

import grpc
import pytest

from tests.api.protocols.grpc.support import DIRECT, reserved_port
from tests.api.protocols.ticket.conftest import llm, serve  # noqa: F401


@pytest.fixture
def port():
    with reserved_port() as reserved:
        yield reserved


@pytest.fixture
async def serve_grpc(serve, port):  # noqa: F811
    """Starts a worker on the test's gRPC port. Returns it and a new channel."""
    async with contextlib.AsyncExitStack() as stack:

        async def start(**settings):
            api = await serve(grpc_port=port, **settings)
            return api, await stack.enter_async_context(
                grpc.aio.insecure_channel(f"127.0.0.1:{port}", DIRECT)
            )

        yield start
