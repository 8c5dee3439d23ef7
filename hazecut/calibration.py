"""Assess the calibration of collocated sensors, from files or from a hub's store."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import polars as pl

from hazecut.analysis.inputs import prepare_inputs, prepare_weather
from hazecut.analysis.options import AnalysisOptions
from hazecut.periods import parse_period
from hazecut_core.analysis.calibration.collocation import has_reference
from hazecut_core.analysis.calibration.corrections import check_corrections
from hazecut_core.analysis.calibration.notes import describe_calibration
from hazecut_core.analysis.calibration.records import Fit
from hazecut_core.analysis.calibration_scores import score_sensors, select_held_out_pairs
from hazecut_core.analysis.pipeline import Pipeline
from hazecut_core.config.sensors_file import load_site_locations
from hazecut_core.config.settings import Settings, Site
from hazecut_core.errors import HazecutError
from hazecut_core.model.locations import Location
from hazecut_core.readers.files import Readings
from hazecut_core.spreadsheet import write_csv
from hazecut_core.storage.factory import open_store
from hazecut_core.storage.queries.chunks import iter_chunks
from hazecut_core.storage.queries.fits import read_fits
from hazecut_core.storage.tables import SENSOR_HOUR
from hazecut_stream.health.single_writer import SiteLockedError
from hazecut_stream.rebuild import update_derived_data
from hazecut_view.calibration_report import render_calibration_report

_FIELDS = ("pm25", "value", "flag", "calibration")


@dataclass(frozen=True)
class Assessment:
    pairs: pl.DataFrame
    scores: pl.DataFrame
    notes: list[str]
    timezone: str

    def format_lines(self) -> list[str]:
        lines = [
            f"{row['sensor']}: hourly RMSE {row['rmse_before']:.1f} before and "
            f"{row['rmse_after']:.1f} after, over {row['hours']:,} hours; "
            f"EPA targets on daily means: {row['daily_epa_after'] or 'too few days'}"
            for row in self.scores.drop_nulls("rmse_after").iter_rows(named=True)
        ]
        return [*self.notes, *lines]

    def write_files(self, directory: Path) -> None:
        page = render_calibration_report(self.pairs, self.scores, self.notes, self.timezone)
        directory.mkdir(parents=True, exist_ok=True)
        write_csv(self.scores, directory / "calibration.csv")
        (directory / "calibration.html").write_text(page, "utf-8")


def assess_readings(
    readings: Readings, options: AnalysisOptions, first_day: str | None, last_day: str | None
) -> Assessment:
    """Assess `readings` from `first_day` to `last_day`: ISO 8601 local days, both included."""
    _check_reference(readings.locations)
    check_corrections(options.settings, readings.locations)
    period = parse_period(first_day, last_day, None, readings.timezone)
    means, area = prepare_inputs(readings, options, *period)
    analysis = Pipeline(area, readings.locations, options.settings).process_hours(
        means, weather=prepare_weather(readings, *period)
    )
    return _assess_hours(
        analysis.sensor_hours, analysis.fits, readings.locations, readings.timezone
    )


def assess_store(
    settings: Settings, site: Site, first_day: str | None, last_day: str | None
) -> Assessment:
    """Assess the stored hours of `site` from `first_day` to `last_day`."""
    _check_reference(locations := load_site_locations(site))
    start, end = parse_period(first_day, last_day, None, site.timezone)
    with open_store(settings) as store:
        with suppress(SiteLockedError):  # That processor keeps the site up to date.
            update_derived_data(settings, store, site)
        chunks = list(iter_chunks(store, SENSOR_HOUR, site.name, start, end, fields=_FIELDS))
        fits = read_fits(store, site.name, None, end)
    if not chunks:
        raise HazecutError(f"site {site.name!r} has no closed hour in that period")
    return _assess_hours(pl.concat(chunks), fits, locations, site.timezone)


def _check_reference(locations: Sequence[Location]) -> None:
    if not has_reference(locations):
        raise HazecutError(
            "no sensor is a reference monitor: add the column `role` to the sensors file, "
            "with `reference` in the monitor's row"
        )


def _assess_hours(
    sensor_hours: pl.DataFrame, fits: Sequence[Fit], locations: Sequence[Location], timezone: str
) -> Assessment:
    pairs = select_held_out_pairs(sensor_hours, fits, locations)
    if pairs.is_empty():
        raise HazecutError(
            "no sensor is within 100 m of a reference in an hour in which both have a value; "
            "check their positions, periods and time zones"
        )
    notes = describe_calibration(sensor_hours, fits, locations)
    return Assessment(pairs, score_sensors(pairs, fits, timezone), notes, timezone)
