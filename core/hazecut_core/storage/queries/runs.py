"""Save and load a site's nightly run.

Runs alternate between two slots. A run fills the inactive slot and then writes the `BATCH_RUN` row
that points to it, so a reader never sees a partial run.
"""

from dataclasses import dataclass, field
from typing import Any

import msgspec
import numpy as np
import polars as pl

from hazecut_core.errors import check_version
from hazecut_core.model.columns import to_datetime, to_epoch_seconds
from hazecut_core.model.explanation import EVENT_SCHEMA, Explanation, join_episodes
from hazecut_core.model.results import (
    INDEX_SCHEMA,
    TYPE_COLUMNS,
    CellMap,
    EpisodeType,
    StationClusters,
    TypingResult,
)
from hazecut_core.model.time import HOUR
from hazecut_core.storage.base import Store
from hazecut_core.storage.queries.explanations import (
    EXPLANATION_TABLES,
    build_explanation_rows,
    read_slot_events,
    read_slot_explanation,
)
from hazecut_core.storage.tables import Table, define_float_fields, define_text_fields

RUN_VERSION = 1
STATION_POLLUTANTS = ("pm1", "pm25", "pm10")

# `record` and `maps` are JSON for hazecut itself. The other fields are there for dashboards too.
BATCH_RUN = Table(
    "batch_run",
    (),
    define_float_fields("version") | define_text_fields("current", "notes", "record"),
)
EPISODE_TYPE = Table(
    "episode_type",
    ("slot", "type"),
    define_float_fields("episodes", "hours", "mean_pm25")
    | define_text_fields("label", "description", "record"),
)
# `time` is the episode's start.
TYPED_EPISODE = Table(
    "typed_episode",
    ("slot",),
    define_float_fields("end", "hours", "mean_pm25", "peak_pm25", *TYPE_COLUMNS)
    | define_text_fields("label", "maps"),
)
TYPED_HOUR = Table(
    "typed_hour",
    ("slot", "type"),
    define_float_fields("number", "event") | define_text_fields("label", "phase"),
)
STATION = Table(
    "station",
    ("slot", "station"),
    define_float_fields("lat", "lon", "mvmtc", "cluster", "agreement", *STATION_POLLUTANTS),
)
_SLOTTED_TABLES = (EPISODE_TYPE, TYPED_EPISODE, TYPED_HOUR, STATION, *EXPLANATION_TABLES)
RUN_TABLES = (*_SLOTTED_TABLES, BATCH_RUN)


@dataclass(frozen=True)
class NightlyRun:
    time: int
    typing: TypingResult
    stations: StationClusters | None
    notes: list[str] = field(default_factory=list)  # From typing and station clustering.
    seed: int = 0
    last_type_number: int = 0  # The highest type number ever assigned.
    explanation: Explanation = field(default_factory=Explanation)


class _RunRecord(msgspec.Struct):
    """The parts of a run that have no table. Encoded field names are stored names."""

    seed: int
    last_type_number: int = msgspec.field(name="last_number")
    notes: list[str]
    typing_notes: list[str]
    indices: list[dict[str, Any]]
    stations: tuple[list[str], int, dict[str, float], dict[str, str]] | None


def get_last_run_time(store: Store, site: str) -> float | None:
    """Return the latest run's time, which is also its id. A run with too little data counts."""
    return store.get_last_time(BATCH_RUN, site)


def load_types(store: Store, site: str) -> list[EpisodeType]:
    """Load only the latest run's types, which is much cheaper than `load_run`."""
    pointer = _read_run_pointer(store, site)
    return [] if pointer is None else _read_types(store, site, pointer["current"])


def load_explanation(store: Store, site: str) -> Explanation:
    """Load only the latest run's explanation, which is empty if there is no run."""
    pointer = _read_run_pointer(store, site)
    return read_slot_explanation(store, site, pointer["current"]) if pointer else Explanation()


def read_events(
    store: Store, site: str, start: float | None = None, end: float | None = None
) -> pl.DataFrame:
    """Read the latest run's events that overlap [`start`, `end`) (Unix seconds), worst first."""
    pointer = _read_run_pointer(store, site)
    if pointer is None:
        return EVENT_SCHEMA.to_frame()
    return read_slot_events(store, site, pointer["current"]).filter(
        pl.col("end") > (start or 0), pl.col("start") < (float("inf") if end is None else end)
    )


def load_run(store: Store, site: str, *, include_maps: bool = True) -> NightlyRun | None:
    """Load the latest run. Without `include_maps`, the large `geis` and `fields` are empty."""
    pointer = _read_run_pointer(store, site)
    if pointer is None:
        return None
    slot = pointer["current"]
    record = msgspec.json.decode(pointer["record"], type=_RunRecord)
    field_names = [name for name in TYPED_EPISODE.fields if include_maps or name != "maps"]
    rows = store.read(TYPED_EPISODE, site, fields=field_names, tags={"slot": slot})
    episodes = rows.select(
        to_epoch_seconds().alias("start"),
        pl.col("end", "hours").cast(pl.Int64),
        "mean_pm25",
        "peak_pm25",
        pl.col(TYPE_COLUMNS).cast(pl.Int64),
    )
    decoded = [msgspec.json.decode(text) for text in rows.get_column("maps", default=())]
    geis, fields = np.stack(decoded, axis=1) if decoded else np.empty((2, 0, 0, 0))
    indices = pl.DataFrame(record.indices, schema=INDEX_SCHEMA)
    types = _read_types(store, site, slot)
    typing = TypingResult(types, episodes, geis, fields, indices, record.typing_notes)
    stations = None
    if record.stations:
        labels = pl.col("mvmtc", "cluster").cast(pl.Int64)
        levels = pl.col(record.stations[0]).cast(pl.Int64)
        table = store.read(STATION, site, tags={"slot": slot})
        table = table.select("station", labels, "agreement", levels, "lat", "lon")
        stations = StationClusters(table, *record.stations)
    time = int(pointer["time"].timestamp())
    explanation = read_slot_explanation(store, site, slot)
    return NightlyRun(
        time, typing, stations, record.notes, record.seed, record.last_type_number, explanation
    )


def save_run(store: Store, site: str, run: NightlyRun) -> None:
    """Write `run` to the inactive slot, then make it the current run of `site`."""
    pointer = _read_run_pointer(store, site)
    slot = "b" if pointer and pointer["current"] == "a" else "a"
    last_time = pointer["time"].timestamp() if pointer else 0
    time = run.time + (run.time == last_time)  # Readers detect a new run by its time.
    for table in _SLOTTED_TABLES:
        store.delete_rows(table, site, tags={"slot": slot})
    for table, rows in _build_table_rows(run, time):
        slot_rows = rows.with_columns(to_datetime(), slot=pl.lit(slot))
        store.write(table, site, _cast_to_table(table, slot_rows))
    typing, clusters = run.typing, run.stations
    stations = (
        (clusters.pollutants, clusters.k, clusters.sse, clusters.left_out) if clusters else None
    )
    indices = typing.indices.to_dicts()
    record = _RunRecord(run.seed, run.last_type_number, run.notes, typing.notes, indices, stations)
    row = {"time": time, "version": RUN_VERSION, "current": slot, "record": _encode_json(record)}
    rows = pl.DataFrame([row | {"notes": " ".join(run.notes)}]).with_columns(to_datetime())
    store.write(BATCH_RUN, site, _cast_to_table(BATCH_RUN, rows))
    if last_time > time:  # The clock stepped back.
        store.delete_rows(BATCH_RUN, site, time + 1)


def _build_table_rows(run: NightlyRun, time: int) -> list[tuple[Table, pl.DataFrame]]:
    typing, tables = run.typing, build_explanation_rows(run.explanation, time)
    names = {episode_type.number: episode_type.name for episode_type in typing.types}
    maps = [_encode_json(pair) for pair in np.stack([typing.geis, typing.fields], axis=1).round(4)]
    episodes = typing.episodes.with_columns(
        time="start",
        label=pl.col("type").replace_strict(names, default=None, return_dtype=pl.String),
        maps=pl.Series(maps, dtype=pl.String),
    )
    if len(episodes):
        tables.append((TYPED_EPISODE, episodes))
    if typing.types:
        hours = join_episodes(episodes, run.explanation).with_columns(
            time=pl.int_ranges("start", "end", HOUR), number="type"
        )
        tables.append((TYPED_HOUR, hours.drop("maps").explode("time")))
        types = [
            {name: getattr(episode_type, name) for name in ("episodes", "hours", "mean_pm25")}
            | {"time": time, "type": episode_type.number, "label": episode_type.name}
            | {"description": episode_type.description, "record": _encode_json(episode_type)}
            for episode_type in typing.types
        ]
        tables.append((EPISODE_TYPE, pl.DataFrame(types)))
    if run.stations:
        tables.append((STATION, run.stations.stations.with_columns(time=time)))
    return tables


def _cast_to_table(table: Table, rows: pl.DataFrame) -> pl.DataFrame:
    fields = (
        pl.col(name).cast(field_type) for name, field_type in table.fields.items() if name in rows
    )
    return rows.select("time", pl.col(table.tags).cast(pl.String), *fields)


def _read_run_pointer(store: Store, site: str) -> dict[str, Any] | None:
    rows = store.read_latest(BATCH_RUN, site)
    if rows.is_empty():
        return None
    check_version(f"the nightly run of site {site!r}", rows["version"][0], RUN_VERSION)
    return rows.row(0, named=True)


def _read_types(store: Store, site: str, slot: str) -> list[EpisodeType]:
    records = store.read(EPISODE_TYPE, site, fields=["record"], tags={"slot": slot})["record"]
    types = (msgspec.json.decode(text, type=EpisodeType, dec_hook=_decode_map) for text in records)
    return sorted(types, key=lambda episode_type: episode_type.number)


def _encode_json(value: object) -> str:
    return msgspec.json.encode(value, enc_hook=np.ndarray.tolist).decode()


def _decode_map(_type: type, cells: object) -> CellMap:
    return np.array(cells)
