"""A raw client of the hands-free socket, with a microphone that runs in real time."""

import asyncio
import base64
import json
import time

import numpy as np

from antiphon import audio
from antiphon.conversation.turn_detection.ear import MICROPHONE_RATE
from tests.api.protocols.ticket.client import Client
from tests.api.support import CONFIG, ok
from tests.conversation.support import PATIENCE
from tests.conversation.turn_detection.replay import microphone
from tests.support import until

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


class Room:
    """Around a visitor: reads all that comes, plays it, and sends what a microphone would hear."""

    def __init__(self, visitor, echo=0.0):
        self.visitor = visitor
        self.sent = 0  # samples
        self.plays_until = 0
        self.first_audio = None
        self._echo = echo
        self._voice, self._speaker = np.zeros((2, 200 * MICROPHONE_RATE), np.float32)

    async def __aenter__(self):
        self._tasks = [asyncio.create_task(self._listen()), asyncio.create_task(self._send())]
        return self

    async def __aexit__(self, *exception):
        for task in self._tasks:
            task.cancel()

    async def say(self, pcm, before=0.1, after=0.0):
        heard = audio.to_samples(microphone(pcm, before, after))
        self._voice[self.sent : self.sent + len(heard)] = heard
        await self.reach(self.sent + len(heard))

    async def reach(self, sample):
        await until(lambda: self.sent >= sample)

    async def hear_reply(self, seconds):
        await self.wait(lambda: self.first_audio is not None)
        await self.reach(self.first_audio + seconds * MICROPHONE_RATE)

    async def wait(self, condition):
        await until(condition, PATIENCE)

    async def _send(self):
        began = time.monotonic()
        while True:
            await asyncio.sleep(began + (self.sent + FRAME) / MICROPHONE_RATE - time.monotonic())
            frame = slice(self.sent, self.sent + FRAME)
            self.sent += FRAME
            await self.visitor.send_audio(audio.to_pcm(self._voice[frame] + self._speaker[frame]).tobytes())

    async def _listen(self):
        delay = round(0.12 * MICROPHONE_RATE)
        async for text in self.visitor.socket:
            frame = json.loads(text) | {"at": time.monotonic()}
            self.visitor.seen.append(frame)
            if frame["type"] == "audio":
                played = audio.to_samples(base64.b64decode(frame["audio"]))
                start = max(self.plays_until, self.sent)
                self.first_audio = start if self.first_audio is None else self.first_audio
                self.plays_until = start + len(played)
                self._speaker[start + delay : self.plays_until + delay] = self._echo * played
            elif frame["type"] == "interrupt":
                self._speaker[self.sent + delay :] = 0
                self.plays_until, self.first_audio = self.sent, None
