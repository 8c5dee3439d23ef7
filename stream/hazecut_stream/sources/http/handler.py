"""Answer one push: authenticate it, enqueue it, and reply once the ingest loop has written it.

No reply or log line contains a request's target or headers, which can hold a password.
"""

import asyncio
import logging
import time
from collections import defaultdict, deque
from collections.abc import Callable
from functools import partial
from http import HTTPStatus

from aiohttp import web
from aiohttp.http import HttpProcessingError

from hazecut_core.model.wire import MAX_PAYLOAD_BYTES
from hazecut_stream.sources.http import connections, limits
from hazecut_stream.sources.http.credentials import Claim, parse_claim
from hazecut_stream.sources.message import AUTO_FORMAT, Message

log = logging.getLogger(__name__)

# Takes a site ("" for any), a node and a password. Returns the node's site, if it may push.
Authenticator = Callable[[str, str, str], str | None]

WRITE_TIMEOUT_SECONDS = 10
_MAX_PENDING_BYTES = 64 * 2**20
_MIN_CHARGED_BYTES = 1024
_LOG_INTERVAL_SECONDS = 60
_OVERSIZE_REASON = f"the body is over {MAX_PAYLOAD_BYTES} bytes"
_NO_READING_REASON = "no valid reading: `hazecut node list` shows why"
# A network server can suspend a webhook after errors, which would lose other devices' uplinks.
_LORAWAN_KEYS = (b'"end_device_ids"', b'"deviceInfo"')
_REFUSAL_HEADERS = {
    HTTPStatus.UNAUTHORIZED: {"WWW-Authenticate": 'Basic realm="hazecut"'},
    HTTPStatus.METHOD_NOT_ALLOWED: {"Allow": "GET, POST, PUT"},
    HTTPStatus.TOO_MANY_REQUESTS: {"Retry-After": "1"},
    HTTPStatus.SERVICE_UNAVAILABLE: {"Retry-After": "10"},
}


class _RefusalError(Exception):
    def __init__(self, status: int, reason: str) -> None:
        self.status, self.reason = HTTPStatus(status), reason


class PushHandler:
    """Runs on the server's event loop. Only `messages` and their `ack` cross threads."""

    def __init__(self, authenticate: Authenticator, table: connections.ConnectionTable) -> None:
        self._authenticate, self._table = authenticate, table
        self._quotas: defaultdict[tuple[str, str], limits.PushQuota] = defaultdict(limits.PushQuota)
        self._pending_bytes = 0
        self._next_log_times: dict[int, float] = {}  # By status.
        self._results: deque[tuple[asyncio.Future[bool], int, bool]] = deque()
        self.messages: deque[Message] = deque()

    async def handle_request(self, request: web.BaseRequest) -> web.Response:
        sender = request.remote
        try:
            claim = self._authenticate_request(request)
            sender = f"{claim.site}/{claim.node}"
            return web.Response(text=await self._accept_push(request, claim))
        except _RefusalError as refusal:
            status, reason = refusal.status, refusal.reason
        if (now := time.monotonic()) >= self._next_log_times.get(status, 0):
            self._next_log_times[status] = now + _LOG_INTERVAL_SECONDS
            log.warning("refused a push from %s with %d: %s", sender, status, reason)
        response = web.Response(status=status, text=reason, headers=_REFUSAL_HEADERS.get(status))
        response.force_close()
        return response

    def _authenticate_request(self, request: web.BaseRequest) -> Claim:
        claim = parse_claim(request.raw_path, request.headers)
        if claim is None:
            raise _RefusalError(404, "the path must be /ingest/<site>/<node>")
        for password in claim.passwords:
            if site := self._authenticate(claim.site, claim.node, password):
                return claim._replace(site=site)
        raise _RefusalError(401, "the credential is missing, wrong, revoked or another node's")

    async def _accept_push(self, request: web.BaseRequest, claim: Claim) -> str:
        """Return the body of the success reply."""
        is_query_push = request.method == "GET" and bool(claim.query)
        if not is_query_push and request.method not in ("POST", "PUT"):
            raise _RefusalError(405, "use POST, or GET with the readings in the query")
        # ChirpStack sends all its events to one URL, and expects no error for them.
        if request.query.get("event", "up") != "up":
            return "ignored: not an uplink"
        quota = self._quotas[claim.site, claim.node]
        if not quota.try_acquire():
            raise _RefusalError(429, "this node is over its rate limit")
        client = request.get_extra_info("socket")
        descriptor = client.fileno() if client else -1
        self._table.mark_authenticated(descriptor, is_awaiting_write=False)
        try:
            payload = claim.query.encode(errors="replace")
            payload = payload if is_query_push else await _read_body(request)
            result = self._enqueue_message(claim, payload)
        except BaseException:
            quota.release()
            raise
        result.add_done_callback(lambda _: quota.release())
        self._table.mark_authenticated(descriptor, is_awaiting_write=True)
        await asyncio.wait([result], timeout=WRITE_TIMEOUT_SECONDS)
        if client and client.fileno() == descriptor:  # A closed descriptor may have been reused.
            self._table.mark_authenticated(descriptor, is_awaiting_write=False)
        if not result.done():  # It stays queued, since most devices never retry.
            raise _RefusalError(503, "the store has not confirmed the write")
        if result.result():
            return "success" if is_query_push else "OK"
        if any(key in payload for key in _LORAWAN_KEYS):
            return _NO_READING_REASON
        raise _RefusalError(422, _NO_READING_REASON)

    def _enqueue_message(self, claim: Claim, payload: bytes) -> asyncio.Future[bool]:
        """Return a future for whether a reading of `payload` was stored."""
        byte_count = max(len(payload), _MIN_CHARGED_BYTES)
        if self._pending_bytes + byte_count > _MAX_PENDING_BYTES:
            raise _RefusalError(503, "the write queue is full")
        result: asyncio.Future[bool] = asyncio.get_running_loop().create_future()
        self._pending_bytes += byte_count
        ack = partial(self._queue_result, result, byte_count)
        self.messages.append(
            Message(claim.site, claim.node, AUTO_FORMAT, payload, ack, is_awaited=True)
        )
        return result

    def _queue_result(self, result: asyncio.Future[bool], byte_count: int, is_stored: bool) -> None:
        """Called on the ingest loop. One wake-up, which is a system call, serves a whole batch."""
        self._results.append((result, byte_count, is_stored))
        if len(self._results) == 1:
            result.get_loop().call_soon_threadsafe(self._deliver_results)

    def _deliver_results(self) -> None:
        while self._results:
            result, byte_count, is_stored = self._results.popleft()
            self._pending_bytes -= byte_count
            result.set_result(is_stored)


async def _read_body(request: web.BaseRequest) -> bytes:
    if (request.content_length or 0) > MAX_PAYLOAD_BYTES:
        raise _RefusalError(413, _OVERSIZE_REASON)
    timeout = connections.REQUEST_TIMEOUT_SECONDS
    try:
        async with asyncio.timeout(timeout):
            if request.headers.get("Expect", "").lower() == "100-continue":
                await request.writer.write(b"HTTP/1.1 100 Continue\r\n\r\n")
            body = await request.read()
    except TimeoutError:
        raise _RefusalError(408, f"the body did not arrive within {timeout} seconds") from None
    except web.HTTPRequestEntityTooLarge:
        raise _RefusalError(413, _OVERSIZE_REASON) from None
    except (web.RequestPayloadError, HttpProcessingError, OSError):
        raise _RefusalError(400, "the body is incomplete or wrongly encoded") from None
    if len(body) > MAX_PAYLOAD_BYTES:
        raise _RefusalError(413, _OVERSIZE_REASON)
    if limits.is_too_deep(body):
        raise _RefusalError(400, f"the body is nested over {limits.MAX_JSON_DEPTH} levels deep")
    return body
