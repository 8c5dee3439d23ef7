"""Analyze a pollutant other than PM2.5.

The analysis reads its input from the column `pm25`, so the pollutant is copied there, in µg/m³.
The public tables rename that column, and those derived from it, after the pollutant.
"""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import msgspec
import polars as pl

from hazecut_core.analysis.aggregation import compute_hourly_means
from hazecut_core.analysis.pipeline import Pipeline
from hazecut_core.analysis.quality.flags import Flag
from hazecut_core.analysis.quality.gases import find_stuck_gas_hours
from hazecut_core.analysis.records import Analysis
from hazecut_core.analysis.settings import TAIWAN_LEVELS, AnalysisSettings
from hazecut_core.errors import HazecutError
from hazecut_core.model.locations import Area, Location
from hazecut_core.model.pollutants import Pollutant
from hazecut_core.model.quantities import GASES
from hazecut_core.readers.files import Readings
from hazecut_core.readers.sensors.names import list_sensors

_CONCENTRATION_COLUMNS = ("pm25", "mean_pm25", "peak_pm25")


def adapt_settings(
    settings: AnalysisSettings, pollutant: Pollutant, is_from_site: bool
) -> dict[str, Any]:
    """Return the fields of `settings` to override. Corrections and a site's levels are PM2.5's."""
    has_own_levels = settings.levels != TAIWAN_LEVELS and not is_from_site
    return {
        "levels": settings.levels if has_own_levels else pollutant.levels,
        "humidity_correction": "none",
        "corrections": {},
        "correction": (),
    }


def substitute_pollutant(readings: Readings, pollutant: Pollutant) -> Readings:
    """Return `readings` with `pollutant` as `pm25`. Only a monitor of PM10 stays a reference."""
    table = readings.table
    if pollutant.name not in table:
        raise HazecutError(
            f"the readings have no {pollutant.label}; if a column holds it, "
            f"give --column {pollutant.name}=HEADER"
        )
    references = [] if pollutant.name in GASES else list_sensors(table.drop_nulls(pollutant.name))
    locations = [
        replace(each, role="")
        if each.role == "reference" and each.sensor not in references
        else each
        for each in readings.locations
    ]
    return readings.replace_table(table.with_columns(pm25=pollutant.name), locations)


def process_gas_hours(
    means: pl.DataFrame,
    area: Area,
    locations: Sequence[Location],
    settings: AnalysisSettings,
    gas: Pollutant,
) -> Analysis:
    """Run the pipeline on `means`, with the check of `gas` instead of those for particles."""
    pipeline = Pipeline(area, locations, msgspec.structs.replace(settings, checks=False))
    is_stuck = find_stuck_gas_hours(means, gas) & settings.checks
    analysis = pipeline.process_hours(means.filter(~is_stuck))
    stuck_hours = means.filter(is_stuck).with_columns(
        value="pm25", flag=pl.lit(Flag.STUCK.label), calibration=pl.lit("")
    )
    sensor_hours = pl.concat([analysis.sensor_hours, stuck_hours]).sort("time", "sensor")
    return replace(analysis, sensor_hours=sensor_hours)


def restore_pm25(
    sensor_hours: pl.DataFrame, readings: Readings, pollutant: Pollutant
) -> pl.DataFrame:
    """Put the PM2.5 of `readings` back in `pm25`, for the dust test. With a gas it is null."""
    if pollutant.name in GASES or "pm25" not in readings.table:
        return sensor_hours.with_columns(pm25=pl.lit(None, pl.Float64))
    means = compute_hourly_means(readings.table.lazy().select("time", "sensor", "pm25"))
    return sensor_hours.drop("pm25").join(
        means.select("time", "sensor", "pm25"), on=["time", "sensor"], how="left"
    )


def map_column_names(quantity: str) -> dict[str, str]:
    """Map each internal concentration column to its public name for `quantity`."""
    return {name: name.replace("pm25", quantity) for name in _CONCENTRATION_COLUMNS}
