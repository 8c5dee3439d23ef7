"""Compare suspect readings with the store, so that a wrong clock corrupts no stored history."""

from collections import defaultdict
from collections.abc import Iterator, Sequence

import polars as pl

from hazecut_core.model.quantities import QUANTITIES
from hazecut_core.storage.base import Store
from hazecut_core.storage.tables import READING
from hazecut_stream.decoders.rows import FIRST_QUANTITY, TIME, Row
from hazecut_stream.ingest.held import HeldReading, HoldReason
from hazecut_stream.ingest.nodes import Node, PendingMessage
from hazecut_stream.ingest.timestamps import MAX_HISTORY_GAP_SECONDS


def screen_batch(store: Store, batch: Sequence[PendingMessage]) -> list[HeldReading]:
    """Find the timed readings of `batch` that must be held instead of stored."""
    held = list(_find_isolated_readings(store, batch))
    if nodes := {message.node for message in batch if message.may_conflict}:
        excluded = {id(reading.row) for reading in held}
        by_node: defaultdict[Node, list[PendingMessage]] = defaultdict(list)
        for message in batch:
            if message.node in nodes:
                by_node[message.node].append(message)
        for node, messages in by_node.items():
            conflicts = _find_conflicts(store, node, messages)
            held += [reading for reading in conflicts if id(reading.row) not in excluded]
    return held


def _find_isolated_readings(store: Store, batch: Sequence[PendingMessage]) -> Iterator[HeldReading]:
    """Find single readings that would start a site's history long before its first reading."""
    messages = [message for message in batch if message.may_predate_site]
    sites = {message.node.site for message in messages}
    first_times = {site: store.get_first_time(READING, site) for site in sites}
    for message in messages:
        node, row = message.node, message.decoded.rows[0]
        if row[TIME] < (first_times[node.site] or 0) - MAX_HISTORY_GAP_SECONDS:
            yield HeldReading(node.site, node.name, HoldReason.TOO_OLD, row, message.received)


def _find_conflicts(
    store: Store, node: Node, messages: Sequence[PendingMessage]
) -> Iterator[HeldReading]:
    """Find readings that would change a stored value. Repeats and added quantities do not."""
    times = [
        row[TIME] for message in messages if message.may_conflict for row in message.decoded.rows
    ]
    stored = store.read(READING, node.site, min(times), max(times) + 1, tags={"node": node.name})
    values_by_time: dict[int, Row] = {
        row[0]: row[1:] for row in stored.select(pl.col("time").dt.epoch("ms"), *QUANTITIES).rows()
    }
    for message in messages:
        for row in message.decoded.rows:
            time_ms, values = round(row[TIME] * 1000), row[FIRST_QUANTITY:]
            existing = values_by_time.setdefault(time_ms, values)
            if existing == values:
                continue
            pairs = list(zip(existing, values, strict=True))
            if any(old is not None and new is not None and old != new for old, new in pairs):
                yield HeldReading(node.site, node.name, HoldReason.CONFLICT, row, message.received)
            else:
                values_by_time[time_ms] = tuple(new if old is None else old for old, new in pairs)
