"""Table definitions, from which both backends take their schema.

A row's key is its site, its tags and its time. Times other than `time` are Unix seconds.
"""

from collections.abc import Mapping
from dataclasses import dataclass

from hazecut_core.model.quantities import AVERAGED_QUANTITIES, QUANTITIES


@dataclass(frozen=True)
class Table:
    name: str
    tags: tuple[str, ...]
    fields: Mapping[str, type[float] | type[str]]
    never_expires: bool = False  # `time` is not the row's age, so retention must not apply.


def define_float_fields(*names: str) -> dict[str, type[float] | type[str]]:
    return dict.fromkeys(names, float)


def define_text_fields(*names: str) -> dict[str, type[float] | type[str]]:
    return dict.fromkeys(names, str)


READING = Table("reading", ("node",), define_float_fields(*QUANTITIES))

# Readings that never got a time. `time` holds the sequence number, as seconds, so that a repeat
# changes nothing.
UNPLACED = Table(
    "unplaced",
    ("node", "spool"),
    define_float_fields("untrusted_time", *QUANTITIES),
    never_expires=True,
)

# Readings whose time cannot be trusted. `time` is a unique key at or just after `received`, the
# hub's clock on arrival. `stated_time` is the device's; a local time is read as if it were UTC.
# `uptime` is the hub's monotonic clock on arrival, during the boot named `boot_id`.
HELD = Table(
    "held",
    ("node", "reason"),
    define_float_fields("received", "stated_time", "uptime", *QUANTITIES)
    | define_text_fields("boot_id"),
    never_expires=True,
)

SENSOR_HOUR = Table(
    "sensor_hour",
    ("sensor",),
    define_float_fields("count", *AVERAGED_QUANTITIES, "value")
    | define_text_fields("flag", "calibration"),
)

FRAME = Table(
    "frame", ("cell",), define_float_fields("pm25", "level", "row", "col", "lat", "lon", "support")
)

# One row for each frame: the mean and the highest of its cells, and the detector's score.
# `checksum` changes with any of the hour's sensor-hours, so the batch need not read them again.
TOWN_HOUR = Table(
    "town_hour", (), define_float_fields("mean_pm25", "peak_pm25", "sensors", "score", "checksum")
)

BOUNDARY = Table(
    "boundary",
    (),
    define_float_fields("detected_at", "score", "before", "after") | define_text_fields("kind"),
)

# `time` is the start. The current episode is the one whose `end` is the hub's `closed_until`.
EPISODE = Table("episode", (), define_float_fields("end", "hours", "mean_pm25", "peak_pm25"))

# One row for each node and hour, rewritten each minute of that hour. `last_reading` is 0 for a
# node that has sent none. `trouble` ranks nodes, 0 for a healthy one; `summary` has the causes.
NODE_HEALTH = Table(
    "node_health",
    ("node",),
    define_float_fields("updated", "last_reading", "online", "interval", "backlog", "trouble")
    | define_float_fields("sensor_errors", "evicted", "damaged", "rejected")
    | define_float_fields("last_rejected", "held", "last_held")
    | define_text_fields(
        "version", "clock", "problem", "flag", "summary", "rejection", "held_reason", "keys"
    ),
)

# The count of payloads, readings or values rejected since the previous row.
REJECTION = Table("rejection", ("node", "reason"), define_float_fields("count"))

# The stream processor's heartbeat: one row per five-minute slot, rewritten every few seconds.
# `revision` changes whenever frames, boundaries or episodes have. `stored` counts readings since
# the processor started.
HEARTBEAT_SLOT_SECONDS = 300
HUB_HEALTH = Table(
    "hub_health",
    (),
    define_float_fields("updated", "closed_until", "revision", "stored", "rejected", "silent_nodes")
    | define_text_fields("writer", "problem", "episode_type"),
)
