"""What every HTTP request passes through: the rate limit, the body limit and the shape of errors."""

import asyncio
from collections.abc import Mapping

from cachetools import TTLCache
from starlette.datastructures import Headers
from starlette.requests import ClientDisconnect
from starlette.responses import JSONResponse
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from antiphon.api import openai_errors
from antiphon.control import metrics
from antiphon.control.errors import TooLarge, log_unexpected, status_of
from antiphon.control.limits import Limits
from antiphon.control.services import DRAINING
from antiphon.control.settings import ApiSettings
from antiphon.engine.ipc.messages import BUSY
from antiphon.errors import AntiphonError, InvalidInput, Overloaded

# Probes, and files served from memory.
UNLIMITED_PATHS = ("/healthz", "/readyz", "/metrics", "/web/", "/console/assets/", "/v1/leadlock-voice.js")
UPLOAD_PATH = "/v1/audio/transcriptions"
RATE_WINDOW_SECONDS = 60
TRACKED_ADDRESSES = 100_000

_REASONS = {429: "limit", 503: "unavailable"}
_DEFAULT_HEADERS = ((b"cache-control", b"no-store"), (b"x-content-type-options", b"nosniff"))


def error_response(
    path: str, status: int, message: str, limits: Limits, headers: Mapping[str, str] | None = None
) -> JSONResponse:
    error = openai_errors.describe(status, message) if path.startswith(openai_errors.PATHS) else message
    response = JSONResponse({"error": error}, status, headers)
    if status in _REASONS:
        if path != "/readyz":
            metrics.REFUSALS.labels("load" if message == BUSY else _REASONS[status]).inc()
        response.headers["Retry-After"] = str(limits.retry_after_seconds)
    elif status == 401:
        response.headers["WWW-Authenticate"] = "Bearer"
    return response


class Guard:
    def __init__(self, app: ASGIApp, settings: ApiSettings) -> None:
        self._app = app
        self._limits = settings.limits
        self._rate_limit = settings.http_rate_limit
        # A count is changed in place, since storing it again would restart its minute.
        self._requests = TTLCache[str, list[int]](TRACKED_ADDRESSES, RATE_WINDOW_SECONDS)

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] == "websocket" and scope["app"].state.services.draining:
            # Before the upgrade, while a proxy can still take the socket to another replica.
            return await error_response(scope["path"], 503, DRAINING, self._limits)(scope, receive, send)
        if scope["type"] != "http":
            return await self._app(scope, receive, send)
        started = False

        async def send_with_headers(message: Message) -> None:
            nonlocal started
            if message["type"] == "http.response.start":
                started = True
                given = dict(message["headers"])
                message["headers"] = [
                    *message["headers"],
                    *(h for h in _DEFAULT_HEADERS if h[0] not in given),
                ]
            await send(message)

        try:
            self._count(scope)
            return await self._app(scope, self._bounded(scope, receive), send_with_headers)
        except ClientDisconnect:
            return None
        except AntiphonError as error:
            response = error_response(scope["path"], status_of(error), str(error), self._limits)
        except Exception as error:
            log_unexpected(error)
            response = error_response(scope["path"], 500, "Internal error.", self._limits)
        if not started:
            await response(scope, receive, send_with_headers)
        return None

    def _count(self, scope: Scope) -> None:
        if self._rate_limit and not scope["path"].startswith(UNLIMITED_PATHS):
            count = self._requests.setdefault(scope["client"][0] if scope["client"] else "", [0])
            count[0] += 1
            if count[0] > self._rate_limit:
                raise Overloaded(f"More than {self._rate_limit} requests a minute from this address.")

    def _bounded(self, scope: Scope, receive: Receive) -> Receive:
        limits, upload = self._limits, scope["path"] == UPLOAD_PATH
        max_bytes = limits.upload_bytes if upload else limits.body_bytes
        seconds = limits.upload_seconds if upload else limits.body_seconds
        _check_size(int(Headers(scope=scope).get("content-length", 0)), max_bytes)
        size = 0
        deadline: float | None = asyncio.get_running_loop().time() + seconds

        async def receive_bounded() -> Message:
            nonlocal size, deadline
            try:
                async with asyncio.timeout_at(deadline):
                    message = await receive()
            except TimeoutError:
                raise InvalidInput(f"The request body took over {seconds:g} seconds.") from None
            size += len(message.get("body", b""))
            _check_size(size, max_bytes)
            if not message.get("more_body"):
                deadline = None  # what remains to be heard is a disconnect
            return message

        return receive_bounded


def _check_size(size: int, max_bytes: int) -> None:
    if size > max_bytes:
        raise TooLarge(f"The request body is over {max_bytes:,} bytes.")
