"""Tools that run behind a project's signed webhook."""

import asyncio
from dataclasses import dataclass
from typing import Any

import msgspec

from antiphon.control.calls.outbound import Outbound, read_within
from antiphon.control.limits import Limits
from antiphon.control.sessions import Session
from antiphon.conversation import ToolRequest
from antiphon.errors import Unavailable


@dataclass(frozen=True)
class Webhook:
    outbound: Outbound
    url: str
    session: Session
    limits: Limits

    async def run(self, request: ToolRequest) -> dict[str, Any]:
        call = {
            "id": request.id,
            "sessionId": self.session.id,
            "subject": self.session.subject,
            "name": request.name,
            "args": request.arguments,
        }
        seconds = self.limits.webhook_seconds
        try:
            async with asyncio.timeout(seconds):
                reply = await self._post(msgspec.json.encode(call))
            return msgspec.json.decode(reply.decode("utf-8-sig"), type=dict[str, Any])
        except TimeoutError:
            cause = f"did not answer in {seconds:g} s"
        except (msgspec.DecodeError, UnicodeDecodeError, RecursionError):
            cause = "did not answer with a JSON object"
        raise Unavailable(f"The webhook {cause}. It may have taken effect.")

    async def _post(self, body: bytes) -> bytes:
        headers = {"content-type": "application/json"}
        async with await self.outbound.send("POST", self.url, headers, body) as response:
            if response.status != 200:
                raise Unavailable(f"The webhook answered HTTP {response.status}.")
            return b"".join([chunk async for chunk in read_within(response, self.limits.webhook_reply_bytes)])
