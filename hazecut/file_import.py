"""Import readings from files into a site's store."""

import math
from collections.abc import Mapping
from contextlib import closing

import polars as pl

from hazecut.analysis.area import check_sensor_in_area
from hazecut.analysis.inputs import check_hourly
from hazecut.progress import show_progress, track_progress
from hazecut.provisioning.sensors_file import append_locations
from hazecut_core.config.sensors_file import load_site_locations
from hazecut_core.config.settings import Settings, Site
from hazecut_core.errors import HazecutError
from hazecut_core.model.columns import to_epoch_seconds
from hazecut_core.model.time import DAY
from hazecut_core.model.wire import MAX_AHEAD_SECONDS
from hazecut_core.readers.files import Readings
from hazecut_core.readers.matching import match_sensor_names
from hazecut_core.readers.merging.duplicates import merge_duplicates
from hazecut_core.readers.partitions import KEY_COLUMNS, PartitionedTable
from hazecut_core.readers.sensors.names import rename_sensors
from hazecut_core.readers.timestamps.periods import infer_periods
from hazecut_core.storage.factory import open_store
from hazecut_stream.rebuild import update_derived_data
from hazecut_stream.state import HubState
from hazecut_stream.windowing.revision import add_readings, delete_readings


def import_readings(
    settings: Settings,
    site: Site,
    readings: Readings,
    aliases: Mapping[str, str],
    period: tuple[float | None, float | None],
    now: float,
    *,
    replace: bool = False,
) -> int:
    """Return the number of readings stored. Everything is validated before the first write.

    `aliases` maps names in `readings` to those of `site`. `period` and `now` are in Unix seconds.
    With `replace`, the readings and sensor-hours in `_compute_replaced_ranges` are deleted first.
    """
    listed = list(dict.fromkeys(location.sensor for location in load_site_locations(site)))
    names = match_sensor_names(readings, listed, aliases, str(site.sensors))
    rows = _select_storable(readings, names, period, now)
    unlisted = set(readings.sensors) - names.keys()
    new_locations = [location for location in readings.locations if location.sensor in unlisted]
    if new_locations and not names:
        check_sensor_in_area(site.area, new_locations)
    located = {location.sensor for location in new_locations}
    readings.summary.add_note(f"Added to {site.sensors}", *sorted(located))
    readings.summary.add_note(
        f"Stored, but on no frame until {site.sensors} gives a position",
        *sorted(unlisted - located),
    )

    with open_store(settings) as store:
        append_locations(site, new_locations)
        with closing(HubState(settings.hub.data)) as state:
            if replace:
                ranges = _compute_replaced_ranges(rows, period[1])
                for sensor, first, end in track_progress(ranges, "Deleting"):
                    delete_readings(store, state, site.name, sensor, first, end)
                readings.summary.add_note(
                    "Earlier readings replaced", *(each[0] for each in ranges)
                )
            partitions = rows.iter_partitions()
            for chunk in track_progress(partitions, "Storing", rows.count_partitions()):
                add_readings(store, state, site.name, chunk.cast({"sensor": pl.String}))
        with show_progress("Deriving frames"):
            update_derived_data(settings, store, site)
    return len(rows)


def _compute_replaced_ranges(
    rows: PartitionedTable, period_end: float | None
) -> list[tuple[str, float, float]]:
    """Return each sensor with the start and the exclusive end of its range, in Unix seconds.

    The range is the span of `rows` plus one averaging period, since an earlier import may have
    stored each period under its end. It stops at `period_end`.
    """
    times = (part["time"].to_physical().sort() for part in rows.iter_partitions(["time"]))
    spans = [(each[0], each[-1]) for each in times]
    first_ms, last_ms = spans[0][0], spans[-1][1]
    return [
        (sensor, first_ms / 1000, min((last_ms + period_ms + 1) / 1000, period_end or math.inf))
        for sensor, period_ms in sorted(infer_periods(rows.iter_partitions(KEY_COLUMNS)).rows())
    ]


def _select_storable(
    readings: Readings,
    names: Mapping[str, str],
    period: tuple[float | None, float | None],
    now: float,
) -> PartitionedTable:
    """Return the readings in `period`, under the site's sensor names."""
    for name in readings.sensors:
        if "\\" in name or not name.isprintable():
            raise HazecutError(
                f"sensor {name!r} cannot be stored: it has a \\ or a control character"
            )
    rows, time = readings.rows, to_epoch_seconds()
    start, end = period
    for reason, is_excluded in {
        "readings outside the period": (time < (start or 0)) | (time >= (end or float("inf"))),
        "readings dated in the future": time > now + MAX_AHEAD_SECONDS,
    }.items():
        if any(part.select(is_excluded.any()).item() for part in rows.iter_partitions(["time"])):
            row_count = len(rows)
            rows = rows.build_table(part.filter(~is_excluded) for part in rows.iter_partitions())
            readings.summary.count_dropped(reason, row_count - len(rows))
    if not len(rows):
        raise HazecutError(f"nothing to import: {'; '.join(readings.summary.format_lines())}")
    check_hourly(_sample_times(rows))
    if any(name != listed_name for name, listed_name in names.items()):
        renamed = rows.map_partitions(lambda part: rename_sensors(part, names))
        rows = merge_duplicates(renamed, readings.summary)
    return rows


def _sample_times(rows: PartitionedTable) -> pl.DataFrame:
    """Return rows that decide `check_hourly` as all of `rows` would.

    Readings at more than two times of day are not daily, so from there only the last one matters.
    """
    sample = last_row = pl.DataFrame()
    is_decided = False
    for part in rows.iter_partitions(KEY_COLUMNS):
        if is_decided:
            last_row = part.top_k(1, by="time")
        else:
            sample = pl.concat([sample, part], how="diagonal")
            is_decided = sample.select((to_epoch_seconds() % DAY).n_unique()).item() > 2
    return pl.concat([sample, last_row], how="diagonal")
