"""Format current conditions for a terminal."""

from rich.cells import cell_len, set_cell_size

from hazecut_core.analysis.air_quality.categories import round_for_display
from hazecut_core.analysis.air_quality.forecast_text import describe_forecast
from hazecut_core.analysis.air_quality.records import CurrentConditions
from hazecut_core.analysis.forecast.records import Forecast
from hazecut_core.model.time import format_iso


def format_conditions(conditions: CurrentConditions, forecast: Forecast | None = None) -> str:
    label = conditions.headline.label
    lines = [f"{conditions.site} at {format_iso(conditions.time)}: {label}"]
    level, mean, peak = conditions.level_pm25, conditions.mean_pm25, conditions.max_pm25
    if level is None or mean is None or peak is None:
        lines.append("No sensor with a position has a fresh, usable reading.")
    else:
        trend = f", {conditions.trend}" if conditions.trend else ""
        lines.append(
            f"PM2.5 is {round_for_display(level)} µg/m³ where it is highest on the map. "
            f"The mean is {round_for_display(mean)}{trend}, "
            f"and the highest sensor reads {round_for_display(peak)}."
        )
        lines.append(conditions.headline.advice)
        lines.append(_describe_calibration(conditions))
    if aqi := conditions.aqi:
        result = f"{aqi.display} ({aqi.category})" if aqi.display else "too few recent hours"
        lines.append(f"{aqi.label}: {result}.")
    if forecast:
        lines += describe_forecast(forecast, format_iso)
    lines += [
        f"Open alert since {format_iso(alert.time)}: {alert.title}" for alert in conditions.alerts
    ]
    if conditions.sensors:
        lines += ["", *_format_sensor_table(conditions)]
    return "\n".join(lines)


def _describe_calibration(conditions: CurrentConditions) -> str:
    if conditions.calibrated:
        return "The values are calibrated."
    count = sum(sensor.calibrated for sensor in conditions.sensors)
    total = len(conditions.sensors)
    return f"Calibrated sensors: {count} of {total}." if count else "The values are not calibrated."


def _format_sensor_table(conditions: CurrentConditions) -> list[str]:
    rows = [("sensor", "µg/m³", "time", "flag")] + [
        (
            f"{sensor.sensor} ({sensor.name})" if sensor.name else sensor.sensor,
            f"{sensor.pm25:.1f}",
            format_iso(sensor.time),
            sensor.flag or "",
        )
        for sensor in sorted(conditions.sensors, key=lambda sensor: -sensor.pm25)
    ]
    widths = [max(map(cell_len, column)) for column in zip(*rows, strict=True)]
    return ["  ".join(map(set_cell_size, row, widths)).rstrip() for row in rows]
