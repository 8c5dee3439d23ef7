"""Score collocated sensors before and after calibration, against the US EPA's targets of 2021."""

from collections.abc import Sequence

import numpy as np
import polars as pl

from hazecut_core.analysis.calibration.collocation import CollocationIndex
from hazecut_core.analysis.calibration.notes import describe_fit, select_latest_fits
from hazecut_core.analysis.calibration.records import Fit
from hazecut_core.analysis.location_index import LocationIndex
from hazecut_core.analysis.quality.flags import Flag
from hazecut_core.model.columns import to_epoch_seconds
from hazecut_core.model.locations import Location

STAGE_COLUMNS = {"before": "pm25", "after": "value"}
METRICS = ("slope", "intercept", "r2", "rmse", "nrmse", "epa")

_MIN_DAY_HOURS, _MIN_PERIOD_COUNT = 18, 3


def select_held_out_pairs(
    sensor_hours: pl.DataFrame, fits: Sequence[Fit], locations: Sequence[Location]
) -> pl.DataFrame:
    """Return `time`, `sensor`, `pm25`, `value`, `calibration`, `reference` and `reference_pm25`.

    Every `value` comes from a fit to earlier days. The hours before a sensor's first fit are
    omitted, unless it never had one; so are error codes, and the hours of a stuck reference.
    """
    is_stuck = (pl.col("flag") == Flag.STUCK.label) & (pl.col("calibration") == "reference")
    hours = sensor_hours.filter(pl.col("flag").ne_missing(Flag.OUT_OF_RANGE.label), ~is_stuck)
    index, time = LocationIndex(locations), hours.select(to_epoch_seconds())["time"].to_numpy()
    rows, reference_rows = CollocationIndex(index).pair_rows(
        time, index.locate_rows(time, hours["sensor"])
    )
    pairs = hours.select("time", "sensor", "pm25", "value", "calibration")[rows].with_columns(
        reference=hours["sensor"].gather(reference_rows),
        reference_pm25=hours["value"].gather(reference_rows),
    )
    starts = {fit.sensor: fit.time for fit in reversed(fits) if fit.status == "used"}
    start = pl.col("sensor").replace_strict(starts, default=0, return_dtype=pl.Int64)
    is_held_out = to_epoch_seconds() >= start
    return pairs.filter(is_held_out | ~is_held_out.any().over("sensor"))


def compute_daily_pairs(pairs: pl.DataFrame, timezone: str) -> pl.DataFrame:
    """Average `pairs` over each local day that has three quarters of its hours."""
    day = pl.col("time").dt.convert_time_zone(timezone).dt.truncate("1d")
    return (
        pairs.group_by("sensor", day, maintain_order=True)
        .agg(pl.mean("pm25", "value", "reference_pm25"), pl.len())
        .filter(pl.col("len") >= _MIN_DAY_HOURS)
    )


def score_sensors(pairs: pl.DataFrame, fits: Sequence[Fit], timezone: str) -> pl.DataFrame:
    """Return one row for each sensor of `pairs`, with `METRICS` of hourly and of daily means."""
    latest, rows = select_latest_fits(fits), []
    for (sensor,), hourly in pairs.sort("sensor", "time").group_by("sensor", maintain_order=True):
        daily, reference = compute_daily_pairs(hourly, timezone), hourly["reference"][-1]
        fit = latest.get(sensor) or Fit(0, sensor, reference, "learning", len(hourly), 0, ())
        row = {"sensor": sensor, "reference": reference, "status": fit.status}
        row |= {"calibration": hourly["calibration"][-1], "hours": len(hourly), "days": len(daily)}
        for prefix, means in (("", hourly), ("daily_", daily)):
            for stage, column in STAGE_COLUMNS.items():
                metrics = compute_metrics(means[column], means["reference_pm25"])
                row |= {f"{prefix}{name}_{stage}": metrics.get(name) for name in METRICS}
        rows.append(row | {"note": describe_fit(fit)})
    return pl.DataFrame(rows, infer_schema_length=None)


def compute_metrics(values: pl.Series, references: pl.Series) -> dict[str, float | str]:
    """Regress `values` on `references`. The result is empty if they are too few or constant."""
    value, reference = values.to_numpy(), references.to_numpy()
    if len(value) < _MIN_PERIOD_COUNT or np.ptp(reference) == 0:
        return {}
    slope, intercept = np.polyfit(reference, value, 1)
    r2 = np.corrcoef(reference, value)[0, 1] ** 2 if np.ptp(value) else 0.0
    rmse = np.sqrt(np.mean((value - reference) ** 2))
    nrmse = rmse / reference.mean()
    is_unbiased = 0.65 <= slope <= 1.35 and abs(intercept) <= 5
    passes = is_unbiased and r2 >= 0.7 and (rmse <= 7 or nrmse <= 0.3)
    numbers = [round(float(each), 3) for each in (slope, intercept, r2, rmse, nrmse)]
    results: list[float | str] = [*numbers, "pass" if passes else "fail"]
    return dict(zip(METRICS, results, strict=True))
