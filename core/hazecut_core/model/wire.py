"""The MQTT protocol between nodes and the hub. Nodes bundle it: standard library only.

A node publishes readings and its status; the hub answers on the node's `confirm` topic.
The keys and ranges of a reading's values are in `quantities`.

- A reading from a spool carries `v`, `spool` and `seq` beside `time` and its quantities. One that
  can never be given a time carries `untrusted_time`, the node's clock value, instead.
- A status carries a fresh `ask`. The hub handles one node's messages in order, and its reply
  repeats the `ask`. So the reply gives the node the time within a known round trip, and proves
  that whatever was sent before the `ask` and is still unconfirmed did not reach the store.
- A hub that has just subscribed answers the retained status, whose `ask` is stale. The node then
  asks again at once.
- Between asks, the hub confirms only a batch, or `CONFIRM_EVERY` single readings.
"""

import re
from typing import Literal, NotRequired, TypedDict

VERSION = 1

MAX_PAYLOAD_BYTES = 512 * 1024
MAX_BATCH_READINGS = 1000
MAX_AHEAD_SECONDS = 300
MAX_INTERVAL_SECONDS = 3600
EARLIEST_TIME = 946_684_800  # The year 2000: a clock that was never set reads 1970.
CONFIRM_EVERY = 10

Channel = Literal["readings", "status", "confirm"]
SiteChannel = Literal["boundaries", "alerts", "now", "forecast"]
Ranges = list[tuple[int, int]]  # Inclusive ranges of sequence numbers.


class Status(TypedDict):
    """Retained. The last will holds only `v` and `online`."""

    v: int
    online: bool
    ask: NotRequired[str]
    version: NotRequired[str]
    interval: NotRequired[int]
    clock: NotRequired[Literal["ntp", "hub", "unset"]]
    backlog: NotRequired[int]  # Readings that are overdue, not those awaiting their confirmation.
    sensor_errors: NotRequired[int]
    evicted: NotRequired[int]  # Unconfirmed readings evicted from a full spool.
    damaged: NotRequired[int]
    problem: NotRequired[str]  # The current fault, as text for the operator.


class Restore(TypedDict):
    """The hub lost what it confirmed from `since` on. A node acts once on each `id`."""

    id: str
    since: float


class Confirmation(TypedDict):
    v: int
    at: float  # The hub's clock, to compare with a later `Restore.since`.
    spool: NotRequired[str]
    stored: NotRequired[Ranges]
    refused: NotRequired[Ranges]  # Permanently rejected: the node must not resend these.
    ask: NotRequired[str]
    time: NotRequired[float]  # With `ask`, unless the hub's own clock is untrusted.
    restores: NotRequired[list[Restore]]


NAME_RULE = "1 to 64 characters, with no / + # \\ or control character and no space at either end"
_NAME = re.compile(r"(?!\s)[^/+#\\\x00-\x1f\x7f-\x9f\ud800-\udfff]{1,64}(?<!\s)")


def is_valid_name(text: str) -> bool:
    """Whether `text` is valid as a site or node name in a topic."""
    return _NAME.fullmatch(text) is not None


def build_node_topic(site: str, node: str, channel: Channel) -> str:
    return f"hazecut/{site}/{node}/{channel}"


def build_site_topic(site: str, channel: SiteChannel) -> str:
    return f"hazecut/{site}/{channel}"


def to_ranges(numbers: list[int]) -> Ranges:
    """Compress `numbers`, in any order, into ascending inclusive ranges."""
    ranges: Ranges = []
    for number in sorted(set(numbers)):
        if ranges and ranges[-1][1] == number - 1:
            ranges[-1] = (ranges[-1][0], number)
        else:
            ranges.append((number, number))
    return ranges
