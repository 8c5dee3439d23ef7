"""One service's HTTP client: one request at a time, spaced to stay within the service's limits.

No error contains a URL or a reply's body: the one can hold a key, and /healthz is public.
"""

import threading
import time
from collections.abc import Mapping
from importlib.metadata import version
from typing import Any, TypeVar

import msgspec
import requests
import urllib3

from hazecut_core.config.feeds import Feed
from hazecut_core.errors import HazecutError
from hazecut_core.model.time import HOUR

_T = TypeVar("_T")

_TIMEOUT_SECONDS = 30
_MAX_REPLY_SECONDS = 120
_MAX_REPLY_BYTES = 32 * 2**20
_DEFAULT_RETRY_AFTER_SECONDS = 60
_ACCESS_RETRY_SECONDS = 15 * 60  # Repeated refusals can get a key banned.


class FeedError(HazecutError):
    """A failed request, which may be repeated after `retry_after` seconds."""

    def __init__(self, message: str, status: int = 0, retry_after: float = 0) -> None:
        super().__init__(message)
        self.status, self.retry_after = status, retry_after


class StoppedError(Exception):
    """The hub is shutting down."""


class ServiceClient:
    """Thread-safe, and shared by all sites, because limits apply to an address or a key."""

    def __init__(self, spacing_seconds: float, stop_event: threading.Event) -> None:
        self._spacing_seconds, self._stop_event = spacing_seconds, stop_event
        self._lock = threading.Lock()
        self._next_request_at = 0.0

    def fetch_json(
        self,
        feed: Feed,
        url: str,
        reply_type: type[_T],
        params: Mapping[str, Any] | None = None,
        headers: Mapping[str, str] | None = None,
    ) -> _T:
        """GET `url` and decode it as `reply_type`, or raise `FeedError`."""
        content = self.fetch_content(feed, url, params, headers)
        try:
            return msgspec.json.decode(content, type=reply_type, strict=False)
        except msgspec.ValidationError as error:
            raise FeedError(f"unexpected reply: {str(error)[:100]}") from None
        except (ValueError, RecursionError):
            raise FeedError("the reply is not JSON") from None

    def fetch_content(
        self,
        feed: Feed,
        url: str,
        params: Mapping[str, Any] | None = None,
        headers: Mapping[str, str] | None = None,
    ) -> bytes:
        """GET `url` and return its body, or raise `FeedError`."""
        user_agent = f"hazecut/{version('hazecut')} ({feed.contact or 'air-quality hub'})"
        with self._lock:
            if self._stop_event.wait(self._next_request_at - time.monotonic()):
                raise StoppedError
            self._next_request_at = time.monotonic() + self._spacing_seconds
            try:
                # A redirect would send the key to a host that the settings do not name.
                with requests.get(
                    url,
                    params,
                    headers={"User-Agent": user_agent, **(headers or {})},
                    timeout=_TIMEOUT_SECONDS,
                    allow_redirects=False,
                    stream=True,
                ) as response:
                    self._check_response(response)
                    return _read_body(response)
            except (requests.RequestException, urllib3.exceptions.HTTPError) as error:
                raise FeedError(f"the request failed with {type(error).__name__}") from None

    def _check_response(self, response: requests.Response) -> None:
        status, headers, delay = response.status_code, response.headers, 0.0
        if status == 429 or headers.get("x-ratelimit-remaining") == "0" or "Retry-After" in headers:
            text = headers.get("Retry-After") or headers.get("x-ratelimit-reset", "")
            delay = min(float(text), HOUR) if text.isdecimal() else _DEFAULT_RETRY_AFTER_SECONDS
            self._next_request_at = max(self._next_request_at, time.monotonic() + delay)
        if status in (401, 403):
            message = f"HTTP {status}, access refused: check the feed's api_key"
            raise FeedError(message, status, _ACCESS_RETRY_SECONDS)
        if status != 200:
            raise FeedError(f"the service answered HTTP {status}", status, delay)


def _read_body(response: requests.Response) -> bytes:
    body, deadline = bytearray(), time.monotonic() + _MAX_REPLY_SECONDS
    while chunk := response.raw.read1(2**16, decode_content=True):
        body += chunk
        if len(body) > _MAX_REPLY_BYTES or time.monotonic() > deadline:
            raise FeedError(
                f"the reply is over {_MAX_REPLY_BYTES} bytes or {_MAX_REPLY_SECONDS} seconds"
            )
    return bytes(body)
