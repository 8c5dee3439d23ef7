"""Read the inputs of the analysis: readings, their hourly means and the area."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path

import polars as pl

from hazecut.analysis.area import choose_area
from hazecut.analysis.options import AnalysisOptions
from hazecut_core.analysis.aggregation import compute_hourly_means
from hazecut_core.analysis.settings import AnalysisSettings
from hazecut_core.analysis.weather import compute_hourly_weather
from hazecut_core.config.sensors_file import load_site_locations
from hazecut_core.errors import HazecutError
from hazecut_core.formatting import format_list
from hazecut_core.model.columns import to_epoch_seconds
from hazecut_core.model.locations import Area
from hazecut_core.model.quantities import WEATHER_QUANTITIES
from hazecut_core.model.time import DAY, HOUR, format_iso
from hazecut_core.readers.files import Readings, get_time_span
from hazecut_core.readers.limits import MAX_ANALYSIS_YEARS, MAX_FRAME_CELLS
from hazecut_core.readers.matching import attach_locations, is_same_file, read_with_locations
from hazecut_core.readers.options import ReadOptions


def select_frame_quantities(
    options: ReadOptions, settings: AnalysisSettings | None = None
) -> ReadOptions:
    """Restrict `options` to what the analysis uses: without `settings`, PM2.5 alone."""
    quantities = ("pm25", "pm25_cf1", "pm10", *WEATHER_QUANTITIES) if settings else ("pm25",)
    return replace(options, quantities=quantities, for_frames=True)


def read_frame_readings(
    source: Sequence[Path] | pl.DataFrame,
    sensors: Path | pl.DataFrame | None,
    aliases: Mapping[str, str],
    read_options: ReadOptions,
    options: AnalysisOptions,
) -> Readings:
    """Read from `source` the quantities that frames need.

    `sensors` and the time zone of local days default to those of `options.site`.
    """
    read_options, site = select_frame_quantities(read_options, options.settings), options.site
    if options.pollutant:
        quantities = dict.fromkeys((*(read_options.quantities or ()), options.quantity))
        read_options = replace(read_options, quantities=tuple(quantities))
    if site and sensors is None:
        if not isinstance(source, pl.DataFrame):
            source = [path for path in source if not is_same_file(path, site.sensors)] or source
        readings = read_with_locations(source, read_options, None, {})
        readings = attach_locations(readings, load_site_locations(site), aliases, str(site.sensors))
    else:
        readings = read_with_locations(source, read_options, sensors, aliases)
    if site and not read_options.timezone:
        return replace(readings, timezone=site.timezone)
    return readings


def prepare_inputs(
    readings: Readings,
    options: AnalysisOptions,
    start: float | None = None,
    end: float | None = None,
) -> tuple[pl.DataFrame, Area]:
    """Return the hourly means in [`start`, `end`) (Unix seconds), and the area of their sensors."""
    means = _compute_period_means(readings, start, end)
    if options.pollutant:  # Its own mean, without the spike filter of PM2.5.
        means = means.with_columns(pm25=options.quantity)
    reporting = set(means["sensor"].unique())
    locations = [location for location in readings.locations if location.sensor in reporting]
    if not locations:
        raise HazecutError(
            f"no position is known for {format_list(sorted(reporting), 3)}; "
            "give --sensors FILE with the columns sensor,lat,lon"
        )
    area = choose_area(locations, options)
    _check_frame_size(means, area)
    return means, area


def prepare_weather(
    readings: Readings, start: float | None = None, end: float | None = None
) -> pl.DataFrame:
    """Return the site's hourly weather in [`start`, `end`) (Unix seconds). It may be empty."""
    return compute_hourly_weather(readings.table.lazy()).filter(_is_in_period(start, end))


def _is_in_period(start: float | None, end: float | None) -> pl.Expr:
    return to_epoch_seconds().is_between(start or 0, end or float("inf"), closed="left")


def _compute_period_means(
    readings: Readings, start: float | None = None, end: float | None = None
) -> pl.DataFrame:
    if "pm25" not in readings.table:
        check_hourly(readings.table)
        unread = "".join(f"; {line}" for line in readings.summary.format_lines())
        raise HazecutError(
            f"frames need PM2.5, and there is only {', '.join(readings.table.columns[2:])}{unread}"
        )
    means = compute_hourly_means(readings.table.lazy())
    selected = means.filter(_is_in_period(start, end))
    readings.summary.count_dropped(
        "sensor-hours outside the period", means.height - selected.height
    )
    if selected.is_empty():
        first, last = map(format_iso, get_time_span(means))
        raise HazecutError(f"no reading is in that period: they run from {first} to {last}")
    check_hourly(selected)
    return selected


def check_hourly(rows: pl.DataFrame) -> None:
    """Raise if `rows` are daily, or span more than `MAX_ANALYSIS_YEARS`."""
    first, last = get_time_span(rows)
    if last - first > MAX_ANALYSIS_YEARS * 366 * DAY:
        end_sensors = [
            rows.sort("time", descending=descending)["sensor"][0] for descending in (False, True)
        ]
        raise HazecutError(
            f"the readings run from {format_iso(first)} (sensor {end_sensors[0]}) "
            f"to {format_iso(last)} (sensor {end_sensors[1]}), "
            f"and the limit is {MAX_ANALYSIS_YEARS} years; "
            "correct the year, or choose a period with --from and --to"
        )
    # DST gives a daily series a second time of day, and makes one day an hour short.
    if rows.select((to_epoch_seconds() % DAY).n_unique()).item() > 2:
        return
    step = to_epoch_seconds().sort().diff().min()
    min_step = rows.group_by("sensor").agg(step=step).select(pl.min("step")).item()
    if min_step is not None and min_step >= DAY - HOUR:
        raise HazecutError(
            "these readings are daily, and frames need them at intervals of an hour or less; "
            "daily data is for `hazecut stations`"
        )


def _check_frame_size(means: pl.DataFrame, area: Area) -> None:
    first, last = get_time_span(means)
    if (hours := (last - first) // HOUR + 1) * area.cells**2 > MAX_FRAME_CELLS:
        raise HazecutError(
            f"{hours:,} hours of {area.cells} × {area.cells} cells are over the limit of "
            f"{MAX_FRAME_CELLS:,} values; give fewer --cells, or a shorter period"
        )
