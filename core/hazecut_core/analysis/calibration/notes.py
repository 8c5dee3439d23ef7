"""Describe the state of calibration in sentences for the operator."""

from collections.abc import Sequence

import polars as pl

from hazecut_core.analysis.calibration.collocation import has_reference
from hazecut_core.analysis.calibration.records import NETWORK, Fit
from hazecut_core.analysis.calibration.statistics import MIN_TRAINING_HOURS, MIN_VALIDATION_HOURS
from hazecut_core.formatting import format_list
from hazecut_core.model.locations import Location
from hazecut_core.model.time import DAY, HOUR, format_iso

_MIN_HOURS = MIN_TRAINING_HOURS + MIN_VALIDATION_HOURS
_MIN_NOTED_DISCARDED_SHARE = 0.1
_MIN_NOTED_SILENCE_SECONDS = 2 * DAY
NO_COLLOCATION = "no sensor has a full day of hours within 100 m of a reference"


def select_latest_fits(fits: Sequence[Fit]) -> dict[str, Fit]:
    """Map each sensor, and `NETWORK`, to its fit of the last date in `fits`."""
    last_date = max((fit.time for fit in fits), default=0)
    return {fit.sensor: fit for fit in fits if fit.time == last_date}


def describe_fit(fit: Fit) -> str:
    if fit.sensor == NETWORK:
        return {
            "used": "other sensors use the network fit",
            "no gain": "no network fit, as the collocations show that it would not help",
            "unrelated": "no network fit, as the collocated sensor reads unlike the others",
        }.get(fit.status, "no network fit, as no sensor's own fit is in use")
    text = {
        "used": f"calibrated against {fit.reference} on {fit.hours:,} hours",
        "learning": f"no fit yet: the collocation with reference {fit.reference} is too short, "
        f"with {fit.hours:,} usable hours of at least {_MIN_HOURS}",
        "unrelated": f"no fit: it does not follow reference {fit.reference}, so check both",
        "no gain": f"no fit: none was closer to reference {fit.reference} on held-out days",
    }[fit.status]
    if fit.discarded_hours > _MIN_NOTED_DISCARDED_SHARE * (fit.hours + fit.discarded_hours):
        text += (
            f"; {fit.discarded_hours:,} hours were discarded, as the reference or the sensor "
            "was stuck or implausible"
        )
    return text


def describe_calibration(
    sensor_hours: pl.DataFrame, fits: Sequence[Fit], locations: Sequence[Location]
) -> list[str]:
    """Return a line for each collocated sensor, the network, and each failing reference."""
    if not has_reference(locations) or sensor_hours.is_empty():
        return []
    latest = select_latest_fits(fits)
    network = latest.pop(NETWORK, None)
    lines = [f"{sensor}: {describe_fit(fit)}" for sensor, fit in latest.items()]
    lines.append(describe_fit(network) if network and latest else NO_COLLOCATION)
    references = {location.sensor for location in locations if location.role == "reference"}
    totals = (
        sensor_hours.filter(pl.col("calibration") == "reference")
        .group_by("sensor")
        .agg(pl.max("time").dt.epoch("s") + HOUR, stuck=(pl.col("flag") == "stuck").sum())
        .sort("sensor")
    )
    end = sensor_hours["time"][-1].timestamp()
    for name, last_end, stuck_count in totals.iter_rows():
        if stuck_count:
            lines.append(f"reference {name} was stuck for {stuck_count:,} hours")
        if end - last_end > _MIN_NOTED_SILENCE_SECONDS:
            lines.append(
                f"reference {name} has no value after {format_iso(last_end)}, "
                "so its fits are no longer refreshed"
            )
    if silent := sorted(references - set(totals["sensor"])):
        lines.append(f"reference {format_list(silent, 3)} has no PM2.5 values")
    return [f"Calibration: {line}" for line in lines]
