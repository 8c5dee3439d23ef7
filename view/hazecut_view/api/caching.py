"""ASGI middleware for ETags, gzip and HEAD, with a one-second cache for the polled paths."""

import asyncio
import gzip
import hashlib
import re
from http import HTTPStatus
from typing import NamedTuple

from starlette.types import ASGIApp, Message, Receive, Scope, Send

from hazecut_core.model.time import Clock
from hazecut_view.api.conditions_cache import compute_cache_key

# These take no query parameters. A cache hit costs neither routing nor a thread switch.
_POLLED_PATH = re.compile(r"/api/v1/sites/[^/]+/(now|forecast)|/metrics")
_MIN_GZIP_BYTES = 1000
_GZIP_LEVEL = 5

_Headers = list[tuple[bytes, bytes]]


class _BufferedResponse(NamedTuple):
    status: int
    headers: _Headers  # Without Content-Length.
    body: bytes
    gzip_body: bytes | None = None
    etag: bytes | None = None  # Quoted, without the weak prefix.


class CachingMiddleware:
    def __init__(self, app: ASGIApp, clock: Clock) -> None:
        self._app, self._clock = app, clock
        self._cache_key = (0, 0)
        self._responses: dict[str, asyncio.Task[_BufferedResponse]] = {}  # By path.
        self._previous_responses: dict[str, asyncio.Task[_BufferedResponse]] = {}

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if _POLLED_PATH.fullmatch(scope["path"]):
            response = await self._get_cached_response(scope, receive)
        else:
            response = await self._fetch_response(scope, receive)
        request_headers = dict(scope["headers"])
        status, headers, body = response.status, response.headers, response.body
        known_etags = request_headers.get(b"if-none-match", b"")
        if response.etag and (response.etag in known_etags or known_etags == b"*"):
            status, body = HTTPStatus.NOT_MODIFIED.value, b""
        else:
            if response.gzip_body and b"gzip" in request_headers.get(b"accept-encoding", b""):
                body, headers = response.gzip_body, [*headers, (b"content-encoding", b"gzip")]
            headers = [*headers, (b"content-length", b"%d" % len(body))]
        await send({"type": "http.response.start", "status": status, "headers": list(headers)})
        await send({"type": "http.response.body", "body": body})

    def _get_cached_response(
        self, scope: Scope, receive: Receive
    ) -> asyncio.Task[_BufferedResponse]:
        """One request a second waits for the refresh. The others get the previous response."""
        if (key := compute_cache_key(self._clock())) != self._cache_key:
            is_consecutive = key[0] - self._cache_key[0] <= 1
            self._previous_responses = self._responses if is_consecutive else {}
            self._cache_key, self._responses = key, {}
        path = scope["path"]
        task = self._responses.get(path)
        if task is None:
            task = self._responses[path] = asyncio.create_task(self._fetch_response(scope, receive))
            return task
        return task if task.done() else self._previous_responses.get(path, task)

    async def _fetch_response(self, scope: Scope, receive: Receive) -> _BufferedResponse:
        messages: list[Message] = []

        async def collect_message(message: Message) -> None:
            messages.append(message)

        # uvicorn omits the body if the original scope's method is HEAD.
        await self._app({**scope, "method": "GET"}, receive, collect_message)
        start, *parts = messages
        headers = [header for header in start["headers"] if header[0] != b"content-length"]
        body = b"".join(part.get("body", b"") for part in parts)
        if start["status"] != HTTPStatus.OK:
            headers.append((b"cache-control", b"no-store"))
            return _BufferedResponse(start["status"], headers, body)
        if len(body) < _MIN_GZIP_BYTES:
            return _build_cacheable_response(headers, body)
        return await asyncio.to_thread(_build_cacheable_response, headers, body)


def _build_cacheable_response(headers: _Headers, body: bytes) -> _BufferedResponse:
    etag = b'"%s"' % hashlib.blake2b(body, digest_size=12).hexdigest().encode()
    # The ETag is weak because both encodings share it.
    headers = [
        *headers,
        (b"etag", b"W/" + etag),
        (b"cache-control", b"no-cache"),
        (b"vary", b"Accept-Encoding"),
    ]
    gzip_body = gzip.compress(body, _GZIP_LEVEL) if len(body) >= _MIN_GZIP_BYTES else None
    return _BufferedResponse(HTTPStatus.OK.value, headers, body, gzip_body, etag)
