"""Read and write what the stream processor records per node: `node_health` and `rejection`."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

import polars as pl

from hazecut_core.model.columns import to_datetime
from hazecut_core.model.time import truncate_to_hour
from hazecut_core.storage.base import Store
from hazecut_core.storage.tables import NODE_HEALTH, REJECTION


class NodeRecord(NamedTuple):
    """A `node_health` row, by its stored names. Times are Unix seconds, and a null is None."""

    node: str
    updated: float | None = None
    last_reading: float | None = None  # 0 if the node has sent none.
    online: float | None = None
    interval: float | None = None
    backlog: float | None = None
    trouble: float | None = None  # The severity of the worst problem; 0 if healthy.
    sensor_errors: float | None = None
    evicted: float | None = None
    damaged: float | None = None
    rejected: float | None = None
    last_rejected: float | None = None
    held: float | None = None
    last_held: float | None = None
    version: str | None = None
    clock: str | None = None
    problem: str | None = None
    flag: str | None = None
    summary: str | None = None  # Every problem, joined by "; ".
    rejection: str | None = None
    held_reason: str | None = None
    keys: str | None = None  # The payload's keys, if it has no usable PM2.5.


def read_node_records(store: Store, site: str) -> dict[str, NodeRecord]:
    """Return the records of the latest hour of `site`, keyed by node name."""
    rows = store.read_latest(NODE_HEALTH, site).select(NodeRecord._fields).rows()
    return {record.node: record for record in map(NodeRecord._make, rows)}


def write_node_records(store: Store, site: str, records: Iterable[NodeRecord], now: float) -> None:
    """Write `records` to the hour that contains `now` (Unix seconds)."""
    field_types = {"node": str, **NODE_HEALTH.fields}
    schema = {name: field_types[name] for name in NodeRecord._fields}
    rows = pl.DataFrame(list(map(tuple, records)), schema, orient="row")
    rows = rows.with_columns(time=truncate_to_hour(now)).with_columns(to_datetime())
    store.write(NODE_HEALTH, site, rows)


def delete_node_record(store: Store, site: str, node: str, now: float) -> None:
    """Delete the records of `node` from the hour that contains `now` (Unix seconds) on."""
    store.delete_rows(NODE_HEALTH, site, truncate_to_hour(now), tags={"node": node})


def write_rejections(
    store: Store, site: str, counts: Sequence[tuple[str, str, float]], now: float
) -> None:
    """Write `counts`, each (node, reason, count since the last write), at `now` (Unix seconds)."""
    rows = pl.DataFrame(counts, {"node": str, "reason": str, "count": float}, orient="row")
    store.write(REJECTION, site, rows.with_columns(time=now).with_columns(to_datetime()))
