"""The per-node rate limit: a burst of years of backlog, then 64 messages or 64 KiB a second."""

_BURST_BYTES = 256 * 2**20
_BYTES_PER_SECOND = 64 * 2**10
_MIN_MESSAGE_BYTES = 2**10


class RateLimiter:
    __slots__ = ("_drained_at",)

    def __init__(self) -> None:
        self._drained_at = 0.0  # When the messages so far would end, at the allowed rate.

    def try_acquire(self, byte_count: int, monotonic_time: float) -> bool:
        """Charge a message of `byte_count` bytes. Return False if it is over the limit."""
        if self._drained_at < monotonic_time:
            self._drained_at = monotonic_time
        elif (self._drained_at - monotonic_time) * _BYTES_PER_SECOND > _BURST_BYTES:
            return False
        self._drained_at += max(byte_count, _MIN_MESSAGE_BYTES) / _BYTES_PER_SECOND
        return True
