import contextlib

import openai
import pytest

from tests.api.support import API_KEY


@pytest.fixture
async def connect():
    """Makes the official client for a worker."""
    async with contextlib.AsyncExitStack() as stack:

        def make(api, key=API_KEY):
            http = openai.DefaultAsyncHttpxClient(trust_env=False, verify=False)  # no TLS set-up
            client = openai.AsyncOpenAI(
                base_url=f"{api.url}/v1", api_key=key, max_retries=0, http_client=http
            )
            stack.push_async_callback(client.close)
            return client

        yield make


@pytest.fixture
def client(api, connect):
    return connect(api)
