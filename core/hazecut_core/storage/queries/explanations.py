"""The tables of a nightly run's explanation, and their conversion to and from its records."""

import polars as pl

from hazecut_core.model.columns import to_epoch_seconds
from hazecut_core.model.explanation import (
    ASSOCIATION_SCHEMA,
    EPISODE_SCHEMA,
    EVENT_SCHEMA,
    HOT_SPOT_SCHEMA,
    Explanation,
)
from hazecut_core.storage.base import Store
from hazecut_core.storage.tables import Table


def _define_table(name: str, schema: pl.Schema, *tags: str) -> Table:
    """`start` is stored as `time`, and a Boolean as 0 or 1."""
    fields: dict[str, type[float] | type[str]] = {
        column: str if dtype == pl.String else float
        for column, dtype in schema.items()
        if column not in ("start", *tags)
    }
    return Table(name, ("slot", *tags), fields)


EXPLAINED_EPISODE = _define_table("explained_episode", EPISODE_SCHEMA)
EVENT = _define_table("event", EVENT_SCHEMA)
# In these two, `time` is the run's.
ASSOCIATION = _define_table("association", ASSOCIATION_SCHEMA, "group", "condition")
HOT_SPOT = _define_table("hot_spot", HOT_SPOT_SCHEMA, "sensor")
EXPLANATION_TABLES = (EXPLAINED_EPISODE, EVENT, ASSOCIATION, HOT_SPOT)


def build_explanation_rows(explanation: Explanation, time: int) -> list[tuple[Table, pl.DataFrame]]:
    """Pair each of `EXPLANATION_TABLES` with its rows, for the run at `time` (Unix seconds)."""
    return [
        (EXPLAINED_EPISODE, explanation.episodes.with_columns(time="start")),
        (EVENT, explanation.events.with_columns(time="start")),
        (ASSOCIATION, explanation.associations.with_columns(time=time)),
        (HOT_SPOT, explanation.hot_spots.with_columns(time=time)),
    ]


def read_slot_explanation(store: Store, site: str, slot: str) -> Explanation:
    """Read the explanation in `slot`. It is empty if the run predates explanations."""
    return Explanation(
        _read_table(store, site, slot, EXPLAINED_EPISODE, EPISODE_SCHEMA),
        read_slot_events(store, site, slot),
        _read_table(store, site, slot, ASSOCIATION, ASSOCIATION_SCHEMA),
        _read_table(store, site, slot, HOT_SPOT, HOT_SPOT_SCHEMA).sort(-pl.col("ratio"), "sensor"),
    )


def read_slot_events(store: Store, site: str, slot: str) -> pl.DataFrame:
    """Read the events in `slot`, worst first."""
    return _read_table(store, site, slot, EVENT, EVENT_SCHEMA).sort("rank")


def _read_table(
    store: Store, site: str, slot: str, table: Table, schema: pl.Schema
) -> pl.DataFrame:
    rows = store.read(table, site, tags={"slot": slot}).with_columns(start=to_epoch_seconds())
    return rows.select(*schema).cast(schema)
