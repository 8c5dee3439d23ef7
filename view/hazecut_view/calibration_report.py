"""Render the page of `hazecut calibrate`: static HTML with SVG plots."""

import math
from collections.abc import Mapping, Sequence
from html import escape
from typing import Any

import polars as pl

from hazecut_core.analysis.calibration_scores import (
    METRICS,
    STAGE_COLUMNS,
    compute_daily_pairs,
)
from hazecut_core.model.time import HOUR

_HEIGHT, _SERIES_WIDTH = 220, 520
_MAX_SCATTER_POINTS, _MAX_HOURLY_SERIES_HOURS = 2500, 21 * 24
_HEADINGS = ("Slope", "Intercept", "R²", "RMSE", "RMSE ÷ mean", "EPA targets")
_STYLE = """
:root { color-scheme: light dark; font: 15px/1.5 system-ui, sans-serif }
body { max-width: 76rem; margin: auto; padding: 1rem }
.plots { display: flex; flex-wrap: wrap; gap: .5rem } .scores { overflow-x: auto }
figure { margin: .5rem 0 } svg { max-width: 100%; height: auto; font-size: 11px }
text { fill: currentColor } path { fill: none; stroke: currentColor; stroke-linecap: round }
.grid { opacity: .2 } .points { stroke-width: 3; opacity: .6 } .fail { font-weight: bold }
.before { color: #d55e00 } .after { color: #2187c9 }
th, td { padding: .1rem .7rem; text-align: right } th:first-child { text-align: left }
"""


def render_calibration_report(
    pairs: pl.DataFrame, scores: pl.DataFrame, notes: Sequence[str], timezone: str
) -> str:
    """`pairs` is from `select_held_out_pairs`, and `scores` from `score_sensors`."""
    sections = [
        _render_sensor(row, pairs.filter(sensor=row["sensor"]), timezone)
        for row in scores.iter_rows(named=True)
    ]
    return (
        '<!doctype html><html lang="en"><meta charset="utf-8"><title>Calibration</title>'
        f'<meta name="viewport" content="width=device-width"><style>{_STYLE}</style>'
        "<h1>Calibration</h1><p>PM2.5 in µg/m³, on held-out days: each value comes from a fit to "
        "earlier days. The US EPA's targets, meant for daily means, are a slope of 0.65 to 1.35, "
        "an intercept within ±5, R² of at least 0.7, and RMSE of at most 7 or 30% of the mean.</p>"
        f"<ul>{''.join(f'<li>{escape(note)}</li>' for note in notes)}</ul>"
        f"{''.join(sections)}</html>"
    )


def _render_sensor(row: Mapping[str, Any], pairs: pl.DataFrame, timezone: str) -> str:
    table_rows = [
        f"<tr><th>{label}, {stage}</th>"
        + "".join(_render_cell(row[f"{prefix}{name}_{stage}"]) for name in METRICS)
        for prefix, label in (("", f"{row['hours']:,} hours"), ("daily_", f"{row['days']:,} days"))
        for stage in STAGE_COLUMNS
    ]
    headings = "".join(f"<th>{heading}</th>" for heading in _HEADINGS)
    plots = [_render_scatter(pairs, stage) for stage in STAGE_COLUMNS]
    return (
        f"<section><h2>{escape(row['sensor'])}</h2><p>Status: {escape(row['note'])}.</p>"
        f'<div class="scores"><table><tr><td></td>{headings}{"".join(table_rows)}</table></div>'
        f'<div class="plots">{"".join(plots)}{_render_series(pairs, timezone)}</div></section>'
    )


def _render_cell(value: float | str | None) -> str:
    if isinstance(value, float):
        return f"<td>{value:.2f}</td>"
    return f'<td class="{value}">{value}</td>' if value else "<td>n/a</td>"


def _render_scatter(pairs: pl.DataFrame, stage: str) -> str:
    maximum = _compute_axis_maximum(pairs, 0.995)
    sample = pairs.gather_every(math.ceil(len(pairs) / _MAX_SCATTER_POINTS))
    points = "".join(
        f"M{min(x / maximum, 1) * _HEIGHT:.1f} {_scale_value(y, maximum):.1f}h0"
        for x, y in sample.select("reference_pm25", STAGE_COLUMNS[stage]).rows()
    )
    marks = f'<path class="points {stage}" d="{points}"/><path d="M0 {_HEIGHT}L{_HEIGHT} 0"/>'
    caption = f"{stage.capitalize()} (y) against the reference (x)"
    return _render_plot(marks, _HEIGHT, maximum, ("0", f"{maximum:g}"), caption)


def _render_series(pairs: pl.DataFrame, timezone: str) -> str:
    daily = compute_daily_pairs(pairs, timezone)
    is_daily = len(pairs) > _MAX_HOURLY_SERIES_HOURS and len(daily) > 1
    means, max_step = (daily, 25 * HOUR) if is_daily else (pairs, HOUR)
    times, maximum = means["time"].dt.epoch("s"), _compute_axis_maximum(means, 1)
    offsets = (times - times[0]) / max(times[-1] - times[0], 1) * _SERIES_WIDTH
    is_connected = (times.diff() <= max_step).fill_null(False)
    marks = ""
    for stage, column in (STAGE_COLUMNS | {"reference": "reference_pm25"}).items():
        path = "".join(
            f"{'L' if connects else 'M'}{x:.1f} {_scale_value(y, maximum):.1f}h0"
            for x, y, connects in zip(offsets, means[column], is_connected, strict=True)
        )
        marks += f'<path class="{stage}" d="{path}"/>'
    dates = means["time"].dt.convert_time_zone(timezone).dt.date()
    caption = (
        f'{"Daily" if is_daily else "Hourly"} means: <span class="before">before</span>, '
        '<span class="after">after</span> and the reference'
    )
    return _render_plot(marks, _SERIES_WIDTH, maximum, (str(dates[0]), str(dates[-1])), caption)


def _render_plot(
    marks: str, width: int, maximum: float, x_labels: tuple[str, str], caption: str
) -> str:
    axes = "".join(
        f'<path class="grid" d="M0 {(y := _scale_value(tick, maximum))}h{width}"/>'
        f'<text x="-5" y="{y + 4}" text-anchor="end">{tick:g}</text>'
        for tick in (0, maximum / 2, maximum)
    )
    return (
        f'<figure><svg role="img" width="{width + 50}" '
        f'viewBox="-40 -10 {width + 50} {_HEIGHT + 30}">'
        f'{axes}{marks}<text y="{_HEIGHT + 15}">{x_labels[0]}</text>'
        f'<text x="{width}" y="{_HEIGHT + 15}" text-anchor="end">{x_labels[1]}</text></svg>'
        f"<figcaption>{caption}</figcaption></figure>"
    )


def _compute_axis_maximum(means: pl.DataFrame, quantile: float) -> float:
    """Round the highest `quantile` of the three series up to one significant digit."""
    quantiles = means.select(pl.col("pm25", "value", "reference_pm25").quantile(quantile))
    highest = max(1.0, *quantiles.row(0))
    step = 10.0 ** math.floor(math.log10(highest))
    return float(math.ceil(highest / step) * step)


def _scale_value(value: float, maximum: float) -> float:
    """A value above `maximum` is drawn at the top edge."""
    return (1 - min(value / maximum, 1)) * _HEIGHT
