"""Read and write the stream processor's heartbeat, in the table `hub_health`."""

from collections.abc import Mapping
from typing import NamedTuple

import polars as pl

from hazecut_core.model.columns import to_datetime
from hazecut_core.storage.base import Store
from hazecut_core.storage.tables import HEARTBEAT_SLOT_SECONDS, HUB_HEALTH, NODE_HEALTH


class Heartbeat(NamedTuple):
    """The fields of a `hub_health` row, by their stored names. Times are Unix seconds."""

    updated: float = 0
    writer: str = ""  # The processor's id; empty after a clean shutdown.
    closed_until: float = 0
    revision: float = 0  # Changes whenever frames, boundaries or episodes do.
    stored: float = 0  # Readings stored since the processor started.
    rejected: float = 0
    silent_nodes: float = 0
    episode_type: str = ""
    problem: str = ""


def compute_heartbeat_slot(time: float) -> int:
    """Return the row time for a heartbeat written at `time`, both in Unix seconds."""
    return int(time // HEARTBEAT_SLOT_SECONDS) * HEARTBEAT_SLOT_SECONDS


def read_heartbeat(store: Store, site: str, now: float | None = None) -> Heartbeat | None:
    """Return the latest heartbeat of `site`, or None if no processor has run.

    With `now` (Unix seconds), ignore rows from a clock that ran ahead, which would mask the rest.
    """
    end = None if now is None else now + HEARTBEAT_SLOT_SECONDS
    rows = store.read_latest(HUB_HEALTH, site, end).select(Heartbeat._fields).to_dicts()
    if not rows:
        return None
    return Heartbeat(**{name: value for name, value in rows[0].items() if value is not None})


def write_heartbeats(store: Store, heartbeats: Mapping[str, Heartbeat]) -> None:
    """Write `heartbeats`, keyed by site name, each to the slot of its `updated` time."""
    rows = [
        {"site": site, "time": compute_heartbeat_slot(heartbeat.updated), **heartbeat._asdict()}
        for site, heartbeat in heartbeats.items()
    ]
    table = pl.DataFrame(rows, {"site": str, "time": int, **HUB_HEALTH.fields})
    store.write_sites(HUB_HEALTH, table.with_columns(to_datetime()))


def delete_health_after(store: Store, site: str, now: float) -> None:
    """Delete the hub and node health of `site` dated after `now` (Unix seconds).

    After the clock steps back, those rows would be read as the latest.
    """
    for table in (HUB_HEALTH, NODE_HEALTH):
        store.delete_rows(table, site, now + 1)
