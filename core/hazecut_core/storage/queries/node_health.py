"""Compute the state of each node of a site, for the page, `node list` and `doctor`."""

from collections.abc import Mapping
from functools import lru_cache
from typing import NamedTuple, Protocol

import polars as pl

from hazecut_core.config.feeds import get_feed_interval
from hazecut_core.config.sensors_file import load_site_locations
from hazecut_core.config.settings import Site
from hazecut_core.model.locations import locate_sensors
from hazecut_core.model.time import HOUR, truncate_to_hour
from hazecut_core.model.wire import MAX_INTERVAL_SECONDS
from hazecut_core.storage.base import Store
from hazecut_core.storage.queries.heartbeat import read_heartbeat
from hazecut_core.storage.queries.node_records import NodeRecord, read_node_records
from hazecut_core.storage.tables import READING, SENSOR_HOUR

PROBLEM_STATES = ("silent", "never heard", "behind", "faulty", "no position")
STATES = (*PROBLEM_STATES, "ok", "imported", "admitted", "revoked")

MIN_SILENCE_SECONDS = 15 * 60
MAX_MISSED_READINGS = 3

# Entries of a stored `summary` that only repeat a state, which may have changed since the write.
_STATE_ENTRIES = ("ok", "silent", "no reading yet")


class NodeAccount(Protocol):
    @property
    def kind(self) -> str: ...

    @property
    def revoked(self) -> bool: ...

    @property
    def topics(self) -> tuple[str, ...]: ...

    @property
    def fields(self) -> tuple[str, ...]: ...

    @property
    def via(self) -> str: ...

    @property
    def password_hash(self) -> str: ...

    def accepts_push(self, password: str) -> bool: ...


NodeAccounts = Mapping[tuple[str, str], NodeAccount]  # Keyed by site name and node name.


class NodeHealth(NamedTuple):
    site: str
    name: str
    kind: str  # The account's kind, or "sensor" without an account.
    state: str  # One of `STATES`.
    lat: float | None
    lon: float | None
    last_reading: float | None
    backlog: int
    note: str  # The details of `state`. It can contain text that the node sent.
    record: NodeRecord  # Its fields are None if the store has no row for the node.


def is_silent(elapsed_seconds: float, interval: float) -> bool:
    """Whether a node that reports every `interval` seconds is overdue after `elapsed_seconds`."""
    return elapsed_seconds > max(MIN_SILENCE_SECONDS, MAX_MISSED_READINGS * interval)


def list_node_health(
    store: Store, site: Site, accounts: NodeAccounts, now: float
) -> list[NodeHealth]:
    """List every enrolled, listed or reporting node of `site` at `now`, ordered by `STATES`."""
    enrolled = {name: value for (owner, name), value in accounts.items() if owner == site.name}
    locations = locate_sensors(load_site_locations(site))
    records = {name: NodeRecord(name) for name in (*enrolled, *locations)}
    records |= read_node_records(store, site.name)
    without_readings = frozenset(
        name
        for name, record in records.items()
        if not record.last_reading
        and not (name in enrolled and enrolled[name].kind == "subscriber")
    )
    heartbeat = read_heartbeat(store, site.name)
    revision = heartbeat.revision if heartbeat else None
    imported = _find_last_readings(store, site.name, without_readings, now // 60 * 60, revision)
    nodes = []
    for name, record in records.items():
        account, location = enrolled.get(name), locations.get(name)
        state = _compute_state(account, record, location is not None, name in imported, now)
        details = (record.summary or "ok").split("; ")
        nodes.append(
            NodeHealth(
                site.name,
                name,
                account.kind if account else "sensor",
                state,
                location.lat if location else None,
                location.lon if location else None,
                record.last_reading or imported.get(name),
                int(record.backlog or 0),
                "; ".join(detail for detail in details if detail not in _STATE_ENTRIES),
                record,
            )
        )
    return sorted(nodes, key=lambda node: (STATES.index(node.state), node.name))


def _compute_state(
    account: NodeAccount | None,
    record: NodeRecord,
    has_location: bool,
    has_imports: bool,
    now: float,
) -> str:
    if account and account.revoked:
        return "revoked"
    if account and account.kind == "subscriber":
        return "admitted"
    interval = record.interval or 0
    interval = get_feed_interval(record.node) or interval * (interval <= MAX_INTERVAL_SECONDS)
    last_reading = record.last_reading or 0
    if is_silent(now - last_reading, interval):
        last_unusable = max(record.last_rejected or 0, record.last_held or 0)
        if not is_silent(now - last_unusable, interval):
            return "faulty"
        if last_reading or last_unusable:
            return "silent"
        if record.keys:
            return "faulty"
        return "imported" if has_imports else "never heard"
    if record.backlog:
        return "behind"
    if not has_location:
        return "no position"
    return "faulty" if record.trouble else "ok"


@lru_cache(maxsize=256)
def _find_last_readings(
    store: Store, site: str, names: frozenset[str], minute: float, _revision: float | None
) -> dict[str, float]:
    """Get the time of the last stored reading of those `names` that have one.

    On SQLite this scans `sensor_hour`, so the result is cached for one `minute` and `_revision`.
    """
    if not names:
        return {}
    times = store.get_last_times(SENSOR_HOUR, site, names)
    current_hour = truncate_to_hour(minute)
    for hour in sorted({*map(truncate_to_hour, times.values()), current_hour - HOUR, current_hour}):
        readings = store.read(READING, site, hour, hour + HOUR, fields=["pm25"])
        times |= (
            readings.filter(pl.col("node").is_in(names))
            .group_by("node")
            .agg(pl.col("time").max().dt.epoch("ms") / 1000)
            .rows()
        )
    return times
