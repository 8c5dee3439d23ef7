"""Merge sensors that are one device: name variants, and parts of one housing."""

import unicodedata
from collections import Counter
from collections.abc import Iterable, Sequence

import polars as pl

from hazecut_core.readers.partitions import KEY_COLUMNS, PartitionedTable
from hazecut_core.readers.sensors.names import list_sensors
from hazecut_core.readers.summary import ReadSummary


def find_name_variants(
    readings: PartitionedTable, sensors: Iterable[str], summary: ReadSummary
) -> dict[str, str]:
    """Map names that differ only in case, spacing or a final dot to the most frequent form.

    Two names that often report in the same hour stay two sensors.
    """
    variants: dict[str, list[str]] = {}
    for name in sensors:
        folded = " ".join(unicodedata.normalize("NFKC", name).casefold().rstrip(".").split())
        variants.setdefault(folded, []).append(name)
    canonical: dict[str, str] = {}
    for names in (names for names in variants.values() if len(names) > 1):
        # In a long table, one sensor's quantities share each hour.
        columns = readings.columns[:3]
        counts, hour_share = _count_variant_rows(readings, names, columns)
        if not counts:
            counts, hour_share = _count_variant_rows(readings, names, KEY_COLUMNS)
        if hour_share > 0.9:
            most_frequent = max(sorted(counts), key=counts.__getitem__)
            canonical |= {name: most_frequent for name in names if name != most_frequent}
    summary.add_note("Taken as one sensor", *(f"{old}={new}" for old, new in canonical.items()))
    return canonical


def _count_variant_rows(
    readings: PartitionedTable, names: Sequence[str], columns: Sequence[str]
) -> tuple[Counter[str], float]:
    """Count the rows of each of `names` that have `columns`, and the hours per sensor-hour."""
    row_counts: Counter[str] = Counter()
    hour_count = sensor_hour_count = 0
    for partition in readings.iter_partitions(columns):
        rows = partition.filter(pl.col("sensor").is_in(names)).drop_nulls()
        row_counts.update(dict(rows["sensor"].value_counts().rows()))
        hours = rows.select("sensor", pl.col("time").dt.truncate("1h")).unique()
        hour_count += hours["time"].n_unique()
        sensor_hour_count += hours.height
    return row_counts, hour_count / max(sensor_hour_count, 1)


def join_weather_sensors(
    readings: PartitionedTable, housings: pl.DataFrame, summary: ReadSummary
) -> PartitionedTable:
    """Assign the readings of a sensor without PM2.5 to the particle sensors in its `housing`."""
    if "pm25" not in readings.columns:
        return readings
    partitions = readings.iter_partitions(["sensor", "pm25"])
    sensors = {name for rows in partitions for name in list_sensors(rows.drop_nulls())}
    has_pm25 = pl.col("sensor").is_in([*sensors])
    housings = housings.unique()
    pairs = housings.filter(~has_pm25).join(housings.filter(has_pm25), on="housing", suffix="_pm")
    pairs = pairs.select("sensor", "sensor_pm").unique()
    summary.add_note(
        "Joined to the particle sensor at the same location",
        *sorted(f"{weather} to {particles}" for weather, particles in pairs.iter_rows()),
    )
    return readings.map_partitions(
        lambda rows: (
            rows.join(pairs, on="sensor", how="left")
            .with_columns(sensor=pl.coalesce("sensor_pm", "sensor"))
            .drop("sensor_pm")
        )
    )
