"""Write, score and read forecasts. An issued forecast never changes; only `observed` does."""

from statistics import fmean

import msgspec
import polars as pl

from hazecut_core.analysis.forecast.history import (
    MAX_WEATHER_FORECAST_AGE_HOURS,
    History,
    build_history,
)
from hazecut_core.analysis.forecast.records import (
    HORIZON_COUNT,
    MAX_FORECAST_AGE_SECONDS,
    RECENT_SKILL_SECONDS,
    Forecast,
    ForecastHour,
    HorizonSkill,
)
from hazecut_core.analysis.forecast.scoring import compute_mean_ratio, compute_skill
from hazecut_core.model.columns import to_datetime, to_epoch_seconds
from hazecut_core.model.time import HOUR
from hazecut_core.storage.base import Store
from hazecut_core.storage.queries.weather import read_weather
from hazecut_core.storage.queries.weather_forecasts import read_weather_forecasts
from hazecut_core.storage.tables import TOWN_HOUR, Table, define_float_fields, define_text_fields

_BAND_FIELDS = ("pm25", "lower", "upper", "p_unhealthy")
_BASELINE_FIELDS = ("persistence", "yesterday", "observed")

# `time` is the forecast hour, and `horizon` is "01" to "24".
FORECAST = Table(
    "forecast",
    ("horizon",),
    define_float_fields("issued_at", *_BAND_FIELDS, *_BASELINE_FIELDS)
    | define_text_fields("method", "status"),
)
# `time` is the issue time. Written last, so a row here means that the forecast is complete.
FORECAST_ISSUE = Table(
    "forecast_issue",
    (),
    define_float_fields("unhealthy", "mae_ratio", "coverage")
    | define_text_fields("status", "skill"),
)
# The newest forecast of each hour, which InfluxQL cannot select from `FORECAST`.
FORECAST_LATEST = Table("forecast_latest", (), define_float_fields("issued_at", *_BAND_FIELDS))


def read_history(store: Store, site: str, start: int, end: int) -> History:
    """Read the forecast's inputs for the hours in [`start`, `end`), in Unix seconds."""
    weather_start = start - MAX_WEATHER_FORECAST_AGE_HOURS * HOUR
    return build_history(
        store.read(TOWN_HOUR, site, start, end, fields=["mean_pm25"]),
        read_weather(store, site, start, end),
        read_weather_forecasts(store, site, weather_start, end + 1),
        start,
        end,
    )


def write_forecast(
    store: Store, site: str, issued_at: int, unhealthy: float, rows: pl.DataFrame
) -> None:
    """Score the recent forecasts, and store `rows` from `issue_forecast` with that skill."""
    skill = compute_skill(
        _score_forecasts(store, site, issued_at - RECENT_SKILL_SECONDS, issued_at)
    )
    rows = _encode_rows(rows)
    store.write(FORECAST, site, rows)
    store.write(FORECAST_LATEST, site, rows)
    if rows.is_empty():
        store.delete_rows(FORECAST_LATEST, site, issued_at)
    issue = {
        "time": issued_at,
        "status": rows["status"][0] if len(rows) else "no_data",
        "unhealthy": unhealthy,
        "mae_ratio": compute_mean_ratio(skill),
        "coverage": fmean(horizon.coverage for horizon in skill) if skill else None,
        "skill": msgspec.json.encode(skill).decode(),
    }
    store.write(FORECAST_ISSUE, site, pl.DataFrame([issue]).with_columns(to_datetime()))


def read_forecast_rows(
    store: Store, site: str, start: float | None = None, end: float | None = None
) -> pl.DataFrame:
    """Return the forecasts for the hours in [`start`, `end`), as `replay_forecasts` gives them."""
    return (
        store.read(FORECAST, site, start, end)
        .select(
            to_datetime("issued_at"),
            "time",
            pl.col("horizon").cast(pl.Int64).alias("horizon_hours"),
            *_BAND_FIELDS,
            *_BASELINE_FIELDS,
            "method",
            "status",
        )
        .sort("issued_at", "time")
    )


def read_current_forecast(store: Store, site: str, now: float) -> Forecast | None:
    """Return the last forecast issued up to `now` (Unix seconds), or None if it is stale."""
    issues = store.read(FORECAST_ISSUE, site, now - MAX_FORECAST_AGE_SECONDS, now + 1)
    if issues.is_empty():
        return None
    issue = issues.with_columns(to_epoch_seconds()).row(-1, named=True)
    issued_at = issue["time"]
    rows = read_forecast_rows(store, site, issued_at, issued_at + HORIZON_COUNT * HOUR)
    rows = rows.filter(to_epoch_seconds("issued_at") == issued_at).with_columns(to_epoch_seconds())
    return Forecast(
        issued_at,
        issue["status"],
        issue["unhealthy"],
        msgspec.convert(rows.to_dicts(), list[ForecastHour]),
        msgspec.json.decode(issue["skill"], type=list[HorizonSkill]),
    )


def delete_issues_after(store: Store, site: str, issued_at: int) -> None:
    """Delete the issues after `issued_at`, which a clock that ran ahead has left.

    Otherwise they would stand in for the real forecasts of those hours.
    """
    if store.get_first_time(FORECAST_ISSUE, site, issued_at + 1) is not None:
        for table in (FORECAST, FORECAST_LATEST):
            store.delete_rows(table, site, issued_at + HORIZON_COUNT * HOUR)
        store.delete_rows(FORECAST_ISSUE, site, issued_at + 1)


def _encode_rows(rows: pl.DataFrame) -> pl.DataFrame:
    horizon = pl.col("horizon_hours").cast(pl.String).str.zfill(2)
    return rows.with_columns(to_epoch_seconds("issued_at"), horizon=horizon)


def _score_forecasts(store: Store, site: str, start: int, end: int) -> pl.DataFrame:
    """Store each new or revised mean in [`start`, `end`) as `observed`, and return those rows."""
    town = store.read(TOWN_HOUR, site, start, end, fields=["mean_pm25"])
    rows = read_forecast_rows(store, site, start, end).join(town, on="time")
    is_changed = pl.col("observed").ne_missing(pl.col("mean_pm25"))
    changed = _encode_rows(rows.filter(is_changed)).select("time", "horizon", observed="mean_pm25")
    store.write(FORECAST, site, changed)
    return rows.with_columns(observed="mean_pm25")
