"""A raw client of the hands-free socket."""

import base64
import json

from tests.api.protocols.ticket.client import Client
from tests.api.support import CONFIG, ok
from tests.conversation.turn_detection.replay import microphone

FRAME = 768  # samples


async def publish(api, slug="shop", kind="demos", config=None, headers=None, **fields):
    ok(await api.http.put(f"/v1/agents/{slug}", json=CONFIG | (config or {}), headers=headers))
    return ok(await api.http.put(f"/v1/{kind}/{slug}", json={"agent": slug, **fields}, headers=headers))


def encode_tools(tools):
    return base64.urlsafe_b64encode(json.dumps(tools).encode()).decode().rstrip("=")


class Visitor(Client):
    async def start(self, **variables):
        await self.send("context", variables=variables)
        await self.send("talk_start")
        return await self.next("session.ready")

    async def send_audio(self, pcm, size=2 * FRAME):
        for start in range(0, len(pcm), size):
            await self.send("audio", audio=base64.b64encode(pcm[start : start + size]).decode())

    async def say(self, pcm):
        """All at once, with the silence that ends the turn."""
        await self.send_audio(microphone(pcm, 0.3, 2).tobytes())

    async def refusal(self):
        """The code of the error that ended the call, and the close code."""
        code, _ = await self.closed()
        return self.of("error")[-1].get("code"), code

    def lines(self, role="user"):
        return [frame["text"] for frame in self.of("transcript") if frame["role"] == role and "text" in frame]

    @property
    def answer(self):
        return "".join(frame["delta"] for frame in self.of("transcript") if frame["role"] == "assistant")
