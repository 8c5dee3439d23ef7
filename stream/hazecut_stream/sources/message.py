"""The one message type that every source yields, and the interface of a source."""

from collections.abc import Callable
from typing import Protocol

import msgspec

from hazecut_core.model.devices import Entity

AUTO_FORMAT = "auto"  # Readings, in a format that `decoders.detection` identifies.
STATUS_FORMAT = "status"

# Called at most once, on the ingest loop, so it must not block. The argument tells whether a
# reading of the message is now durable. It is False if all were rejected, and for a status. It is
# True for a valid event that carries no reading, such as a LoRaWAN join.
Ack = Callable[[bool], object]


class Message(msgspec.Struct, gc=False):
    """A payload from one node. The source has authenticated `site` and `node`."""

    site: str
    node: str
    format: str  # `AUTO_FORMAT` or `STATUS_FORMAT`.
    payload: bytes | bytearray
    ack: Ack
    is_retained: bool = False  # If so, its arrival time is not its measurement time.
    topic: str = ""  # Set for a topic that may also carry other messages than readings.
    entity: Entity | None = None  # What discovery says about `topic`.
    is_awaited: bool = False  # Whether the sender waits for `ack` before it sends more.


class Source(Protocol):
    """Driven by the ingest loop. A source that blocks on I/O does so in a thread of its own."""

    @property
    def problem(self) -> str:
        """Why the source receives nothing, for the heartbeat; "" while it is healthy."""

    def connect(self) -> None:
        """Start receiving, or raise `UnavailableError`. Later outages are retried in `poll`."""

    def poll(self, timeout: float, *, is_paused: bool) -> list[Message]:
        """Return new messages, waiting up to `timeout` seconds. Return none while `is_paused`."""

    def close(self) -> None:
        """Send the pending acknowledgements and stop receiving."""
