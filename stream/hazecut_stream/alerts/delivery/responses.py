"""Classify a failed send by the server's HTTP status or SMTP reply code.

Apprise reports only success or failure, and has no hook for responses. So `requests` and `smtplib`
are wrapped once, and the wrappers act only in a context where `current_responses` is set.
"""

import logging
import math
import re
import smtplib
import time
from contextlib import suppress
from contextvars import ContextVar
from dataclasses import dataclass, field
from email.utils import parsedate_to_datetime
from functools import cache
from http import HTTPStatus
from typing import Any

_RETRYABLE_CLIENT_ERRORS = (
    HTTPStatus.REQUEST_TIMEOUT,
    HTTPStatus.TOO_EARLY,
    HTTPStatus.TOO_MANY_REQUESTS,
)
# Telegram and Discord state the delay in the JSON body.
_RETRY_AFTER_FIELD = re.compile(r'"retry_after"\s*:\s*([\d.]+)')
_SMTP_TRANSIENT_ERROR, _SMTP_PERMANENT_ERROR = 400, 500


@dataclass
class Responses:
    """What the server answered during one send. Only `warnings` may contain parts of the URL."""

    reason: str = "sending failed"
    is_rejection: bool = False  # The same request is expected to fail again.
    retry_after_seconds: float = 0
    warnings: list[str] = field(default_factory=list)

    def record_http_error(self, status: int, retry_after: str | None, body: str) -> None:
        if retry_after is None and (match := _RETRY_AFTER_FIELD.search(body)):
            retry_after = match[1]
        self.reason = f"HTTP {status}"
        self.retry_after_seconds = parse_retry_after(retry_after or "", time.time())
        self.is_rejection = (
            status < HTTPStatus.INTERNAL_SERVER_ERROR
            and status not in _RETRYABLE_CLIENT_ERRORS
            and not self.retry_after_seconds
        )

    def record_smtp_reply(self, code: int) -> None:
        if code >= _SMTP_TRANSIENT_ERROR:
            self.reason, self.is_rejection = f"SMTP {code}", code >= _SMTP_PERMANENT_ERROR


current_responses: ContextVar[Responses | None] = ContextVar("responses", default=None)


def parse_retry_after(header: str, now: float) -> float:
    """Return the delay in seconds that `header` states as a number or a date; 0 if invalid."""
    with suppress(ValueError):
        return max(seconds, 0) if math.isfinite(seconds := float(header)) else 0
    with suppress(ValueError, OverflowError):
        return max(parsedate_to_datetime(header).timestamp() - now, 0)
    return 0


@cache
def install_response_hooks() -> None:
    _wrap_http_adapter()
    _wrap_smtp_client()
    # Both libraries would log parts of the URL.
    for library in ("apprise", "urllib3"):
        logging.getLogger(library).propagate = False
    logging.getLogger("apprise").addHandler(_WarningCollector(logging.WARNING))


class _WarningCollector(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        if responses := current_responses.get():
            responses.warnings.append(record.getMessage())


def _wrap_http_adapter() -> None:
    import requests  # Slow to import, and a hub may have no recipient.

    send_request = requests.adapters.HTTPAdapter.send

    def send_and_record(*args: Any, **kwargs: Any) -> requests.Response:
        if (responses := current_responses.get()) is None:
            return send_request(*args, **kwargs)
        try:
            response = send_request(*args, **kwargs)
        except requests.RequestException as error:
            is_timeout = isinstance(error, requests.Timeout)
            responses.reason = "timeout" if is_timeout else "connection failed"
            responses.is_rejection = False
            raise
        if not response.ok:
            retry_after = response.headers.get("Retry-After")
            responses.record_http_error(response.status_code, retry_after, response.text)
        if response.status_code == HTTPStatus.TOO_MANY_REQUESTS:
            # Some plugins would sleep and resend, past the deadline and unknown to the outbox.
            responses.warnings.append("The server limits the request rate.")
            raise requests.HTTPError(response=response)
        return response

    requests.adapters.HTTPAdapter.send = send_and_record  # type: ignore[method-assign]


def _wrap_smtp_client() -> None:
    read_reply = smtplib.SMTP.getreply

    def read_and_record(self: smtplib.SMTP) -> tuple[int, bytes]:
        code, text = read_reply(self)
        if responses := current_responses.get():
            responses.record_smtp_reply(code)
        return code, text

    smtplib.SMTP.getreply = read_and_record  # type: ignore[method-assign]
