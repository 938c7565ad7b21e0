"""Carries the MCP client's requests over the guarded pool, so that they obey the rules of webhooks."""

import logging
from collections.abc import AsyncIterator

import aiohttp
import httpx2

from antiphon.conversation.tools.outbound import SignedClient, read_within
from antiphon.errors import Unavailable

# These log URLs, and quote any message that they cannot parse.
for _name in ("mcp.client", "mcp.shared", "client", "httpx2"):
    logging.getLogger(_name).setLevel(logging.CRITICAL)


class _Body(httpx2.AsyncByteStream):
    def __init__(self, response: aiohttp.ClientResponse, max_bytes: int) -> None:
        self._response = response
        self._max_bytes = max_bytes

    async def __aiter__(self) -> AsyncIterator[bytes]:
        async for chunk in read_within(self._response, self._max_bytes):
            yield chunk

    async def aclose(self) -> None:
        self._response.release()


class GuardedTransport(httpx2.AsyncBaseTransport):
    def __init__(self, client: SignedClient, max_bytes: int) -> None:
        self._client = client
        self._max_bytes = max_bytes

    async def handle_async_request(self, request: httpx2.Request) -> httpx2.Response:
        if request.method == "GET":  # would open or resume a stream of the server's own messages
            return httpx2.Response(405)
        body = await request.aread()
        response = await self._client.send(request.method, str(request.url), request.headers, body)
        if response.headers.get("content-encoding", "identity") != "identity":
            response.close()
            raise Unavailable("The MCP server compressed its answer, though it was asked not to.")
        stream = _Body(response, self._max_bytes)
        return httpx2.Response(response.status, headers=response.raw_headers, stream=stream)
