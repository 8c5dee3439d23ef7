"""The processor's state for one node, and a message of that node awaiting its write."""

from collections import Counter, deque
from dataclasses import dataclass, field

import msgspec

from hazecut_core.config.feeds import get_feed_interval
from hazecut_core.model.wire import MAX_INTERVAL_SECONDS
from hazecut_stream.decoders.detection import DeviceDecoder
from hazecut_stream.decoders.rows import DecodedPayload
from hazecut_stream.decoders.status import Status
from hazecut_stream.ingest.held import HeldReading
from hazecut_stream.ingest.intervals import IntervalEstimator
from hazecut_stream.ingest.local_time import LocalTimeTracker
from hazecut_stream.ingest.rate_limit import RateLimiter
from hazecut_stream.sources.message import Ack


class PendingMessage(msgspec.Struct, gc=False):
    """A message that has not yet been acknowledged to its source."""

    node: "Node"
    ack: Ack
    decoded: DecodedPayload
    received: float  # The hub's clock, in Unix seconds.
    weight: int = 1  # Its reading count, and at least 1.
    ask: str | None = None
    may_conflict: bool = False  # Whether a time in it may already have a stored reading.
    may_predate_site: bool = False
    held: tuple[HeldReading, ...] = ()
    promoted: tuple[HeldReading, ...] = ()  # Held earlier, and now among `decoded.rows`.
    provisional: HeldReading | None = None  # What to hold if it proves to start a backlog.


@dataclass(slots=True, eq=False)
class Node:
    """Times are Unix seconds, and 0 means never."""

    site: str
    name: str
    status: Status = field(default_factory=Status)
    flag: str = ""  # Of its last closed hour.
    last_reading: float = 0.0  # Of the stored readings.
    newest_time: float = 0.0  # Of the stored and the pending readings.
    newest_backlog_time: float = 0.0
    intervals: IntervalEstimator = field(default_factory=IntervalEstimator)
    last_pm25: float = 0.0  # When a message last had a usable PM2.5 value.
    keys: str = ""  # What it sends instead of PM2.5.
    has_sent_pm25: bool = False
    is_weather_only: bool = False
    rejected: float = 0
    last_rejected: float = 0.0
    rejection: str = ""
    held: float = 0
    last_held: float = 0.0
    held_reason: str = ""
    lead_seconds: float = 0.0  # How far its last reading was ahead of the hub's clock.
    last_ahead: float = 0.0
    last_stamp_ms: int = 0  # Of the last reading that was stamped on arrival.
    local_time: LocalTimeTracker | None = None
    undecided: list[HeldReading] = field(default_factory=list)  # Live, if its clock keeps pace.
    unreported: Counter[str] = field(default_factory=Counter)  # Unwritten rejections, by reason.
    pending: deque[PendingMessage] = field(default_factory=deque)
    rate_limiter: RateLimiter = field(default_factory=RateLimiter)
    decoder: DeviceDecoder = field(default_factory=DeviceDecoder)

    @property
    def interval(self) -> float:
        """Seconds between reports: as a hazecut node states it, else as observed."""
        if feed_interval := get_feed_interval(self.name):
            return feed_interval
        stated = self.status.interval if self.status.interval <= MAX_INTERVAL_SECONDS else 0
        if stated and self.status.version:
            return stated
        return self.intervals.estimate_interval(stated)

    def allocate_stamp(self, now: float) -> float:
        """Time is a reading's key, so simultaneous messages are stamped a millisecond apart."""
        now_ms = int(now * 1000)
        is_taken = 0 <= self.last_stamp_ms - now_ms < 60_000
        self.last_stamp_ms = self.last_stamp_ms + 1 if is_taken else now_ms
        return self.last_stamp_ms / 1000
