"""Guards that apply to every connection and request, whatever its route."""

import asyncio
import re
from collections.abc import Sequence
from http import HTTPStatus
from urllib.parse import urlsplit

from fastapi.responses import PlainTextResponse
from starlette.datastructures import Headers
from starlette.middleware.cors import CORSMiddleware
from starlette.types import ASGIApp, Receive, Scope, Send
from uvicorn.protocols.http.httptools_impl import HttpToolsProtocol

ALLOWED_METHODS = ["GET", "HEAD"]
IDLE_TIMEOUT_SECONDS = 30
MAX_REQUEST_BYTES = 64 * 1024

_NO_STORE = {"Cache-Control": "no-store"}
_LOOPBACK_HOST = re.compile(r"(localhost|127(\.\d+){3}|\[::1\])(:\d+)?")


class RequestGuard:
    """ASGI middleware that rejects writes and, if `is_loopback_only`, foreign `Host` headers.

    Without the `Host` check, any web site could read the hub by DNS rebinding. `public_url` names
    the one other host that is accepted, for a reverse proxy.
    """

    def __init__(self, app: ASGIApp, is_loopback_only: bool, public_url: str | None) -> None:
        self._app, self._is_loopback_only = app, is_loopback_only
        self._public_host = urlsplit(public_url).netloc.lower() if public_url else None

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        handler = self._app
        host = Headers(scope=scope).get("host", "localhost").lower()
        if scope["method"] not in ALLOWED_METHODS:
            headers = {"Allow": ", ".join(ALLOWED_METHODS)} | _NO_STORE
            handler = PlainTextResponse("Use GET or HEAD.", HTTPStatus.METHOD_NOT_ALLOWED, headers)
        elif self._is_loopback_only and not (
            _LOOPBACK_HOST.fullmatch(host) or host == self._public_host
        ):
            message = "Ask for this page as localhost or 127.0.0.1."
            handler = PlainTextResponse(message, HTTPStatus.FORBIDDEN, _NO_STORE)
        await handler(scope, receive, send)


class ApiCorsMiddleware:
    """Let pages at `origins` read `/api/v1`, and nothing else."""

    def __init__(self, app: ASGIApp, origins: Sequence[str]) -> None:
        self._app = app
        self._cors_app = CORSMiddleware(
            app,
            allow_origins=[origin.rstrip("/") for origin in origins],
            allow_methods=ALLOWED_METHODS,
            allow_headers=["If-None-Match"],
            expose_headers=["ETag"],
        )

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        handler = self._cors_app if scope["path"].startswith("/api/v1/") else self._app
        await handler(scope, receive, send)


class IdleTimeoutProtocol(HttpToolsProtocol):
    """Close connections that stall or send endless headers, which uvicorn keeps for ever."""

    _idle_timer: asyncio.TimerHandle | None = None
    _request_size = 0  # Bytes received since the last complete request.

    def connection_made(self, transport: asyncio.Transport) -> None:  # type: ignore[override]
        super().connection_made(transport)
        self._reset_idle_timer()

    def data_received(self, data: bytes | memoryview) -> None:
        self._reset_idle_timer()
        self._request_size += len(data)
        super().data_received(data)
        if self._request_size > MAX_REQUEST_BYTES and not self.transport.is_closing():
            self.send_400_response(f"The request exceeds {MAX_REQUEST_BYTES} bytes.")

    def on_message_complete(self) -> None:
        self._request_size = 0
        super().on_message_complete()

    def connection_lost(self, exc: Exception | None) -> None:
        if self._idle_timer:
            self._idle_timer.cancel()
        super().connection_lost(exc)

    def _reset_idle_timer(self) -> None:
        if self._idle_timer:
            self._idle_timer.cancel()
        self._idle_timer = self.loop.call_later(IDLE_TIMEOUT_SECONDS, self._handle_idle_timeout)

    def _handle_idle_timeout(self) -> None:
        if self.cycle and not self.cycle.response_complete and not self.flow.write_paused:
            self._reset_idle_timer()  # The client is waiting for a slow store query.
        else:
            self.transport.abort()
