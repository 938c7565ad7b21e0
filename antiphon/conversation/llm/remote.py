"""Streams answers from OpenRouter or any other server of the Chat Completions API."""

import asyncio
import re
import uuid
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, ClassVar

import aiohttp
import msgspec
from msgspec import Struct

from antiphon.conversation.llm.history import Message, ToolCall
from antiphon.conversation.llm.interface import Completion, PromptTooLong, Sampling, TextSink
from antiphon.conversation.tools.interface import Tool
from antiphon.errors import Unavailable

# After the finish, the rest is read for late tool calls and so that the connection can be reused.
TAIL_SECONDS = 1.0
# Servers agree on no code for this refusal, so their words are read.
_TOO_LONG = re.compile(rb"context[ _](length|size|window)|too long|number of tokens", re.IGNORECASE)
_HINTS = {
    400: "Check the model ID, and that the model accepts the agent's tools and settings.",
    401: "Check the LLM key.",
    402: "The account is out of credit.",
    403: "Check the LLM key.",
    404: "Check the model ID and the base URL, and that the model can call tools if the agent has any.",
    429: "It is limiting requests. Try again shortly.",
}


class _Function(Struct):
    name: str | None = None
    arguments: str | None = None


class _CallDelta(Struct):
    index: int | None = None
    id: str | None = None
    function: _Function | None = None
    extra_content: Any = None


class _Delta(Struct):
    content: str | None = None
    tool_calls: list[_CallDelta] | None = None
    reasoning: str | None = None
    reasoning_content: str | None = None
    reasoning_details: list[Any] | None = None


class _Choice(Struct):
    delta: _Delta | None = None
    finish_reason: str | None = None
    error: Any = None


class _Chunk(Struct):
    choices: list[_Choice] | None = None
    error: Any = None


_decode_chunk = msgspec.json.Decoder(_Chunk).decode


class _Answer:
    """Puts the chunks of one stream together."""

    def __init__(self, text: TextSink) -> None:
        self.finish_reason: str | None = None
        self._text = text
        self._has_text = False
        self._calls: dict[int | str | None, ToolCall] = {}
        self._reasoning: list[Any] = []

    def add(self, chunk: _Chunk) -> bool:
        """Returns whether the chunk showed the model at work."""
        choice = chunk.choices[0] if chunk.choices else _Choice()
        # A provider's own words can quote the prompt or the key, so they are not passed on.
        if chunk.error or choice.error or choice.finish_reason == "error":
            raise Unavailable("The language model reported an error while answering.")
        delta = choice.delta or _Delta()
        for part in delta.tool_calls or ():
            self._add_to_call(part)
        details = delta.reasoning_details or []
        if self.finish_reason:
            # The finish chunk can come twice, with all that it carried.
            self._reasoning += [detail for detail in details if detail not in self._reasoning]
            return False
        self._reasoning += details
        if delta.content:
            self._has_text = True
            self._text.write(delta.content)
        if choice.finish_reason:
            self.finish_reason = choice.finish_reason
            self._text.close()
        thinking = details or delta.reasoning or delta.reasoning_content
        return bool(delta.content or delta.tool_calls or thinking or choice.finish_reason)

    def _add_to_call(self, part: _CallDelta) -> None:
        # Some servers leave the index out, and start each call with its ID.
        key = part.index if part.index is not None else part.id or next(reversed(self._calls), None)
        if self.finish_reason and key in self._calls:
            return
        call = self._calls.setdefault(key, ToolCall())
        function = part.function or _Function()
        call.id = call.id or part.id or ""
        call.name = call.name or function.name or ""
        call.arguments += function.arguments or ""
        call.extra_content = call.extra_content or part.extra_content

    def completion(self) -> Completion:
        if not self.finish_reason:
            raise Unavailable("The language model's answer broke off.")
        cut_off = self.finish_reason == "length"
        if cut_off and not (self._has_text or self._calls):
            raise Unavailable("The language model used up llm.maxTokens before it began to answer.")
        ids = {""}
        for call in self._calls.values():
            if call.id in ids:
                call.id = f"call_{uuid.uuid4().hex}"
            ids.add(call.id)
            if not (call.arguments or cut_off):
                call.arguments = "{}"
        return Completion(list(self._calls.values()), self._reasoning)


def connection_pool() -> aiohttp.ClientSession:
    """One for each process. It keeps no cookies, since projects share it."""
    return aiohttp.ClientSession(
        connector=aiohttp.TCPConnector(limit=0, keepalive_timeout=60),
        cookie_jar=aiohttp.DummyCookieJar(),
        timeout=aiohttp.ClientTimeout(),
        read_bufsize=2**20,  # also bounds a line, and one line can hold a model's encrypted reasoning
    )


@dataclass(frozen=True)
class RemoteLlm:
    calls_tools: ClassVar[bool] = True

    pool: aiohttp.ClientSession
    base_url: str
    key: str | None = field(repr=False)
    sampling: Sampling
    stall_seconds: float  # the longest wait for a token; keep-alive comments do not count

    async def complete(
        self, messages: list[Message], tools: Sequence[Tool], may_call: bool, text: TextSink
    ) -> Completion:
        answer = _Answer(text)
        try:
            await self._stream(self._body(messages, tools, may_call), answer)
        except TimeoutError:
            if not answer.finish_reason:
                raise Unavailable(f"The language model sent nothing for {self.stall_seconds:g} s.") from None
        except aiohttp.ClientConnectorError:
            raise Unavailable("The language model could not be reached.") from None
        except (aiohttp.ClientError, aiohttp.http.HttpProcessingError):
            pass  # the connection broke: that matters only if the answer is unfinished, as checked below
        except (msgspec.DecodeError, UnicodeDecodeError):
            raise Unavailable("The language model's answer is not in the Chat Completions format.") from None
        return answer.completion()

    def _body(self, messages: list[Message], tools: Sequence[Tool], may_call: bool) -> bytes:
        body = {
            "model": self.sampling.model,
            "messages": messages,
            "temperature": self.sampling.temperature,
            "max_tokens": self.sampling.max_tokens,
            "stream": True,
        }
        if tools:
            functions = (
                {"name": t.name, "description": t.description, "parameters": t.parameters} for t in tools
            )
            body["tools"] = [{"type": "function", "function": function} for function in functions]
            body["tool_choice"] = "auto" if may_call else "none"
        return msgspec.json.encode(body)

    async def _stream(self, body: bytes, answer: _Answer) -> None:
        now = asyncio.get_running_loop().time
        async with asyncio.timeout(self.stall_seconds) as deadline, await self._post(body) as response:
            if response.status in (400, 413) and _TOO_LONG.search(await response.read()):
                raise PromptTooLong("The prompt is longer than the language model's context.")
            if response.status != 200:
                hint = _HINTS.get(response.status, "Try again shortly.")
                raise Unavailable(f"The language model's server answered HTTP {response.status}. {hint}")
            async for line in response.content:
                name, _, data = line.strip().partition(b":")
                if name != b"data" or data.lstrip() in (b"", b"[DONE]"):
                    continue
                if answer.add(_decode_chunk(data)) and not deadline.expired():
                    deadline.reschedule(
                        now() + (TAIL_SECONDS if answer.finish_reason else self.stall_seconds)
                    )

    async def _post(self, body: bytes) -> aiohttp.ClientResponse:
        url = f"{self.base_url.rstrip('/')}/chat/completions"
        headers = {"Content-Type": "application/json", "Accept": "text/event-stream"}
        if self.key:
            headers["Authorization"] = f"Bearer {self.key}"
        try:
            return await self.pool.post(url, data=body, headers=headers)
        except (aiohttp.ServerDisconnectedError, aiohttp.ClientOSError):
            # The server closed a pooled connection as it was taken. Nothing has been spoken yet.
            return await self.pool.post(url, data=body, headers=headers)
