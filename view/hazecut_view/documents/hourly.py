"""Encode hourly frames and sensor values as one document per UTC day."""

from collections.abc import Callable, Iterator, Sequence
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from hazecut_core.analysis.air_quality.categories import WHO_DAILY_GUIDELINE, get_category
from hazecut_core.analysis.air_quality.level import compute_levels
from hazecut_core.analysis.air_quality.records import LOCAL_FLAG
from hazecut_core.analysis.episodes.segmentation import compute_mean_and_peak
from hazecut_core.analysis.records import Frames
from hazecut_core.config.alerts import AlertSettings
from hazecut_core.model.columns import to_epoch_seconds
from hazecut_core.model.locations import Location
from hazecut_core.model.pollutants import Pollutant
from hazecut_core.model.regions import describe_cell_region
from hazecut_core.model.time import DAY, HOUR
from hazecut_view.documents.builders import Document

SENSOR_FIELDS = ("value", "flag")

# Values are encoded as whole µg/m³. Numbers below `_MISSING` are flag codes.
_MISSING = -1
_INT16 = np.dtype("<i2")
# A map whose peak exceeds its mean by less than either margin is even, and has no peak region.
_MIN_PEAK_EXCESS = 1.5  # µg/m³
_MIN_PEAK_RATIO = 1.1


class HourlyEncoder:
    """`sensor_hours` must be sorted by time. `settings` determine levels and categories.

    A `pollutant` other than PM2.5 has its own category thresholds.
    """

    def __init__(
        self,
        frames: Frames,
        sensor_hours: pl.DataFrame,
        settings: AlertSettings,
        pollutant: Pollutant | None = None,
    ) -> None:
        self._unhealthy = pollutant.scale.unhealthy if pollutant else settings.unhealthy
        self._guideline = pollutant.scale.clean if pollutant else WHO_DAILY_GUIDELINE
        self._frames, self._settings = frames, settings
        self._names = sensor_hours["sensor"].unique().sort().to_list()
        self._time = sensor_hours.select(to_epoch_seconds()).to_series().to_numpy()
        self._column = sensor_hours["sensor"].cast(pl.Enum(self._names)).to_physical().to_numpy()
        self._value = sensor_hours["value"].fill_null(_MISSING).to_numpy()
        self._flagged = sensor_hours["flag", "sensor"].with_row_index().filter(pl.col("flag") != "")

    def encode_days(self) -> Iterator[tuple[int, Document]]:
        """Yield the number and document of each UTC day that has a frame or a sensor-hour."""
        frames, flagged = self._frames, self._flagged
        flags = flagged["flag"].unique().sort().to_list()
        encoded = _round_to_int16(self._value)
        local_values = self._group_local_values(encoded)
        codes = flagged["flag"].cast(pl.Enum(flags)).to_physical().to_numpy().astype(_INT16)
        encoded[flagged["index"].to_numpy()] = _MISSING - 1 - codes
        times, counts = np.unique(self._time, return_counts=True)
        days = np.union1d(frames.time // DAY, times // DAY)

        def get_row_indices(time: NDArray[np.int64]) -> NDArray[np.int64]:
            return days.searchsorted(time // DAY) * 24 + time % DAY // HOUR

        hour_count, frame_rows = 24 * len(days), get_row_indices(frames.time)
        shape = (len(frames.time), frames.pm25.shape[1] ** 2)
        values = np.full((hour_count, len(self._names)), _MISSING, _INT16)
        values[get_row_indices(times).repeat(counts), self._column] = encoded
        cells = np.full((hour_count, shape[1]), _MISSING, _INT16)
        cells[frame_rows] = _round_to_int16(frames.pm25).reshape(shape)
        is_unsupported = np.zeros(cells.shape, bool)
        is_unsupported[frame_rows] = frames.support.reshape(shape) == 0
        headlines = np.full((hour_count, 4), _MISSING, _INT16)
        labels: Document = {"sensors": self._names, "flags": flags}
        if len(frames.time):
            headlines[frame_rows], headline_labels = self._encode_headlines()
            labels |= headline_labels

        unsupported = np.packbits(is_unsupported, axis=1)
        tables = {"cells": cells, "values": values}
        tables |= {"unsupported": unsupported, "headlines": headlines}
        for index, day in enumerate(days.tolist()):
            rows = slice(24 * index, 24 * index + 24)
            buffers = {name: table[rows].tobytes() for name, table in tables.items()}
            yield day, labels | buffers | {"local": local_values.get(day, {})}

    def _encode_headlines(self) -> tuple[NDArray[Any], Document]:
        """Return a row per frame, and the label lists that its codes index.

        A row holds the level, whether it is above the mean, a category code and a region code,
        which is `_MISSING` for an even map.
        """
        frames, settings = self._frames, self._settings
        levels = _round_to_int16(compute_levels(frames.pm25, frames.support, settings.cell_sensors))
        mean, peak = compute_mean_and_peak(frames)
        is_above_mean = levels > _round_to_int16(mean)
        is_even = peak < np.maximum(mean + _MIN_PEAK_EXCESS, mean * _MIN_PEAK_RATIO)
        categories, category_codes = _encode_labels(
            levels, lambda level: get_category(level, self._unhealthy, self._guideline)
        )
        side_length = frames.pm25.shape[1]
        regions, region_codes = _encode_labels(
            frames.pm25.reshape(len(levels), -1).argmax(axis=1),
            lambda cell: describe_cell_region(cell // side_length, cell % side_length, side_length),
        )
        region_codes[is_even] = _MISSING
        rows = np.column_stack([levels, is_above_mean, category_codes, region_codes])
        return rows, {"categories": categories, "regions": regions}

    def _group_local_values(self, values: NDArray[np.int16]) -> dict[int, dict[int, int]]:
        """Group the values of `local` sensor-hours by day, keyed by index in the day's table."""
        rows = self._flagged.filter(flag=LOCAL_FLAG)["index"].to_numpy()
        days, hours = np.divmod(self._time[rows] // HOUR, 24)
        indices = hours * len(self._names) + self._column[rows]
        grouped: dict[int, dict[int, int]] = {}
        columns = (days.tolist(), indices.tolist(), values[rows].tolist())
        for day, index, value in zip(*columns, strict=True):
            grouped.setdefault(day, {})[index] = value
        return grouped

    def summarize_sensors(self, locations: Sequence[Location]) -> list[Document]:
        """List every sensor, including those that never reported, fewest used hours first."""
        is_used = np.ones(len(self._time))
        is_used[self._flagged["index"].to_numpy()] = 0
        used_counts = np.bincount(self._column, is_used).tolist()
        sums = np.bincount(self._column, is_used * self._value).tolist()
        last_times = np.zeros(len(self._names), np.int64)
        np.maximum.at(last_times, self._column, self._time)

        records: dict[str, Document] = {
            name: {
                "sensor": name,
                "used_hours": 0,
                "mean": None,
                "last_time": None,
                "flag_counts": {},
            }
            for name in [*self._names, *(location.sensor for location in locations)]
        }
        columns = (self._names, used_counts, sums, last_times.tolist())
        for name, hour_count, total, time in zip(*columns, strict=True):
            mean = total / hour_count if hour_count else None
            records[name] |= {"used_hours": hour_count, "mean": mean, "last_time": time}
        for name, flag, count in self._flagged.group_by("sensor", "flag").len().sort("flag").rows():
            records[name]["flag_counts"][flag] = count
        return sorted(records.values(), key=lambda record: (record["used_hours"], record["sensor"]))


def encode_raw_values(sensor_hours: pl.DataFrame) -> dict[int, dict[str, bytes]]:
    """Map each UTC day to the 24 raw values of each sensor that is flagged or calibrated on it.

    The raw values of other sensors equal those in the day's document.
    """
    hour = to_epoch_seconds() // HOUR
    is_needed = (pl.col("flag") != "") | ((pl.col("value") - pl.col("pm25")).abs() > 0.01)
    rows = sensor_hours.with_columns(day=hour // 24, hour=hour % 24)
    keys = rows.filter(is_needed).select("day", "sensor").unique().sort("day", "sensor")
    rows = rows.join(keys.with_row_index(), on=["day", "sensor"]).drop_nulls("pm25")
    table = np.full((len(keys), 24), _MISSING, _INT16)
    table[rows["index"].to_numpy(), rows["hour"].to_numpy()] = _round_to_int16(
        rows["pm25"].to_numpy()
    )
    grouped: dict[int, dict[str, bytes]] = {}
    for (day, sensor), values in zip(keys.rows(), table, strict=True):
        grouped.setdefault(day, {})[sensor] = values.tobytes()
    return grouped


def _encode_labels(
    keys: NDArray[Any], get_label: Callable[[int], str]
) -> tuple[list[str], NDArray[np.intp]]:
    """Return the distinct labels and each key's index in them, labeling each distinct key once."""
    distinct_keys, key_indices = np.unique(keys, return_inverse=True)
    labels, codes = np.unique(list(map(get_label, distinct_keys.tolist())), return_inverse=True)
    return labels.tolist(), codes[key_indices]


def _round_to_int16(values: NDArray[Any]) -> NDArray[np.int16]:
    """Round half up, as `round_for_display` does."""
    return np.array(np.floor(values + 0.5).clip(max=np.iinfo(_INT16).max), _INT16)
