"""What the three methods share: the key, the session that a call holds, and the status it ends with."""

import asyncio
import contextlib
import time
from collections.abc import Awaitable, Callable, Coroutine
from typing import Any

import grpc
from google.protobuf.message import DecodeError
from grpc import StatusCode

from antiphon.control import sessions
from antiphon.control.access import Caller, Scope, authenticate
from antiphon.control.errors import Unauthorized, log_unexpected, status_of
from antiphon.control.live_calls import EndReason
from antiphon.control.services import Services
from antiphon.errors import AntiphonError, InvalidInput, Unavailable

ORIGIN = "grpc"  # of its sessions, in the operator's list
_FIRST_WRITE_SECONDS = 1.0

_CODES = {
    400: StatusCode.INVALID_ARGUMENT,
    401: StatusCode.UNAUTHENTICATED,
    403: StatusCode.PERMISSION_DENIED,
    404: StatusCode.NOT_FOUND,
    409: StatusCode.ALREADY_EXISTS,
    413: StatusCode.INVALID_ARGUMENT,  # not RESOURCE_EXHAUSTED, which clients retry
    429: StatusCode.RESOURCE_EXHAUSTED,
    503: StatusCode.UNAVAILABLE,
}


class Aborted(AntiphonError):
    """The server ended a call that had nothing wrong with it."""


_ENDINGS: dict[EndReason, tuple[type[AntiphonError], str]] = {
    "ended": (Aborted, "The session was ended."),
    "revoked": (Unauthorized, "The key was revoked or has expired, or its project was disabled."),
    "unavailable": (Unavailable, "The server has lost its database."),
    "shutdown": (Unavailable, "The server is shutting down."),
}


class Call:
    def __init__(self, services: Services, context: grpc.aio.ServicerContext, caller: Caller) -> None:
        self.services = services
        self.caller = caller
        self._context = context
        self._waits = 0  # reads and writes that the client has yet to complete
        self._moved_at = time.monotonic()

    async def config(self) -> Any:
        seconds = self.services.limits.handshake_seconds
        with contextlib.suppress(TimeoutError):
            async with asyncio.timeout(seconds):
                first = await self._read()
            if first and first.WhichOneof("kind") == "config":
                return first.config
        raise InvalidInput(f"The first message must be a config, sent within {seconds:g} s.")

    async def read(self) -> Any:
        """The next message after the config, or None once the client has closed its side."""
        message = await self._read()
        if message and message.WhichOneof("kind") in (None, "config"):
            raise InvalidInput("A message after the first must set one field, and not config.")
        return message

    async def write(self, message: Any) -> None:
        await self._from_client(self._context.write(message))

    async def hold(
        self, session_id: str, subject: str, work: Callable[[], Coroutine[Any, Any, None]]
    ) -> None:
        """Begin a session, and run `work` while it may go on. Its place is free when this returns."""
        beginning = asyncio.create_task(
            sessions.begin(self.services, self.caller, session_id, subject, ORIGIN)
        )
        try:
            await asyncio.shield(beginning)
        except asyncio.CancelledError:
            # The store would carry on, and keep the place until its lease ran out.
            with contextlib.suppress(AntiphonError):
                await beginning
                await sessions.end(self.services, self.caller, session_id, None)
            raise
        async with self.services.calls.hold(session_id) as ended:

            async def stopped() -> None:
                kind, message = _ENDINGS[await ended]
                raise kind(message)

            # A first write would carry these, and if it were cancelled gRPC could not send the status.
            await self._context.send_initial_metadata(())
            await first_of(work(), stopped())

    async def until_idle(self) -> None:
        """Raise once the client has neither sent nor read for too long. Waiting for us does not count."""
        seconds = self.services.limits.idle_seconds
        while (left := self._moved_at + seconds - time.monotonic() if self._waits else seconds) > 0:  # noqa: ASYNC110
            await asyncio.sleep(left)
        raise Aborted(f"The client sent and read nothing for {seconds:g} s.")

    async def _read(self) -> Any:
        try:
            message = await self._from_client(self._context.read())
        except DecodeError:
            raise InvalidInput("A message is not this method's request type.") from None
        return None if message is grpc.aio.EOF else message

    async def _from_client(self, step: Awaitable[Any]) -> Any:
        self._waits += 1
        self._moved_at = time.monotonic()
        try:
            return await step
        finally:
            self._waits -= 1
            self._moved_at = time.monotonic()


def handler(
    services: Services, scope: Scope, method: Callable[[Call], Awaitable[None]]
) -> Callable[[object, grpc.aio.ServicerContext], Awaitable[None]]:
    async def handle(requests: object, context: grpc.aio.ServicerContext) -> None:
        try:
            await method(Call(services, context, await _authorise(services, scope, context)))
        except AntiphonError as error:
            code = StatusCode.ABORTED if isinstance(error, Aborted) else _CODES.get(status_of(error))
            context.set_code(code or StatusCode.INTERNAL)
            context.set_details(str(error))
        except grpc.aio.InternalError:
            context.set_code(StatusCode.CANCELLED)  # a write found the client gone
        except Exception as error:
            log_unexpected(error)
            context.set_code(StatusCode.INTERNAL)
            context.set_details("Internal error.")

    return handle


async def _authorise(services: Services, scope: Scope, context: grpc.aio.ServicerContext) -> Caller:
    try:
        caller = await authenticate(services, dict(context.invocation_metadata() or ()).get("authorization"))
        caller.require(scope)
    except AntiphonError:
        # A Python client whose first write finds the call ended reports INTERNAL in place of our status.
        with contextlib.suppress(TimeoutError, DecodeError):
            await asyncio.wait_for(context.read(), _FIRST_WRITE_SECONDS)
        raise
    return caller


async def first_of(*works: Coroutine[Any, Any, Any]) -> None:
    """Run them until one returns or raises, then cancel the others."""
    await _run(works, asyncio.FIRST_COMPLETED)


async def all_of(*works: Coroutine[Any, Any, Any]) -> None:
    """Run them until all return or one raises. Unlike a TaskGroup, it raises that error by itself."""
    await _run(works, asyncio.FIRST_EXCEPTION)


async def _run(works: tuple[Coroutine[Any, Any, Any], ...], until: str) -> None:
    tasks = [asyncio.create_task(work) for work in works]
    try:
        done, _ = await asyncio.wait(tasks, return_when=until)
    finally:
        for task in tasks:
            task.cancel()
        await asyncio.gather(*tasks, return_exceptions=True)
    for task in sorted(done, key=tasks.index):
        task.result()
