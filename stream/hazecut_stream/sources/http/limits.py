"""The limits on one push and on one device's pushes, which are checked before decoding."""

import re
import time
from itertools import accumulate

MAX_JSON_DEPTH = 32
MAX_PENDING_PUSHES = 128
BURST_PUSHES = 10_000
PUSHES_PER_SECOND = 64

_NOT_A_BRACKET = re.compile(rb'"(?:[^"\\]++|\\.)*+"?|[^"\[\]{}]++', re.DOTALL)


def is_too_deep(payload: bytes) -> bool:
    """Return whether `payload` nests JSON arrays and objects deeper than `MAX_JSON_DEPTH`."""
    if payload.count(b"[") + payload.count(b"{") <= MAX_JSON_DEPTH:
        return False
    steps = (1 if bracket in b"[{" else -1 for bracket in _NOT_A_BRACKET.sub(b"", payload))
    return any(depth > MAX_JSON_DEPTH for depth in accumulate(steps))


class PushQuota:
    """One device's pushes: a token bucket, and a count of those not yet written."""

    def __init__(self) -> None:
        self._full_at = 0.0  # When the bucket is full again, in monotonic seconds.
        self._pending_count = 0

    def try_acquire(self) -> bool:
        """Start a push, which `release` must end. Return False if it is over a limit."""
        now = time.monotonic()
        used_tokens = (self._full_at - now) * PUSHES_PER_SECOND
        if used_tokens >= BURST_PUSHES or self._pending_count >= MAX_PENDING_PUSHES:
            return False
        self._full_at = max(self._full_at, now) + 1 / PUSHES_PER_SECOND
        self._pending_count += 1
        return True

    def release(self) -> None:
        self._pending_count -= 1
