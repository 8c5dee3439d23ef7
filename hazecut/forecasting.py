"""Replay forecasts on files or on a hub's history, or read those that a hub has issued."""

from dataclasses import dataclass
from pathlib import Path

import msgspec
import polars as pl

from hazecut.analysis.inputs import prepare_inputs, prepare_weather
from hazecut.analysis.options import AnalysisOptions
from hazecut.periods import parse_period
from hazecut_core.analysis.calibration.corrections import check_corrections
from hazecut_core.analysis.episodes.segmentation import compute_mean_and_peak
from hazecut_core.analysis.forecast.history import build_history
from hazecut_core.analysis.forecast.model import replay_forecasts
from hazecut_core.analysis.forecast.records import HORIZON_COUNT, STATUS_NOTES, HorizonSkill
from hazecut_core.analysis.forecast.scoring import compute_mean_ratio, compute_skill
from hazecut_core.analysis.pipeline import Pipeline
from hazecut_core.atomic_files import write_atomically
from hazecut_core.config.alerts import AlertSettings
from hazecut_core.config.settings import Site
from hazecut_core.errors import HazecutError
from hazecut_core.model.columns import to_datetime, to_epoch_seconds
from hazecut_core.model.time import HOUR, format_iso
from hazecut_core.readers.files import Readings
from hazecut_core.spreadsheet import write_csv
from hazecut_core.storage.base import Store
from hazecut_core.storage.queries.forecasts import read_forecast_rows, read_history
from hazecut_core.storage.queries.series import find_history_start
from hazecut_core.storage.tables import TOWN_HOUR

_SKILL_SCHEMA = {
    field.name: pl.Int64 if field.type is int else pl.Float64
    for field in msgspec.structs.fields(HorizonSkill)
}


@dataclass(frozen=True)
class ForecastResult:
    """`forecasts` and `skill` are the tables of forecast.csv and forecast_skill.csv."""

    forecasts: pl.DataFrame
    is_replay: bool  # False if a hub issued the forecasts.

    @property
    def skill(self) -> pl.DataFrame:
        scores = compute_skill(self.forecasts, range(1, HORIZON_COUNT + 1))
        return pl.DataFrame(msgspec.to_builtins(scores), _SKILL_SCHEMA)

    def summary(self) -> list[str]:
        """Return the lines that `hazecut forecast` prints."""
        issues = self.forecasts.filter(horizon_hours=1).select(
            to_epoch_seconds("issued_at"), "status"
        )
        (first_time, _), (last_time, last_status) = issues.row(0), issues.row(-1)
        lines = [
            f"Forecasts {'replayed' if self.is_replay else 'issued by the hub'}: {len(issues):,}, "
            f"from {format_iso(first_time)} to {format_iso(last_time)}."
        ]
        if last_status != "ok":
            lines.append(f"The last one: {STATUS_NOTES[last_status]}")
        skill = compute_skill(self.forecasts)
        if not skill:
            return [*lines, "No forecast hour has been observed yet, so there is no skill to show."]
        lines += [
            "Mean absolute error, in µg/m³:",
            "Hours ahead  Forecast  Persistence  Same hour yesterday  Inside 80% interval",
            *(
                f"{row.horizon_hours:>11}  {row.mae:>8.2f}  {row.persistence_mae:>11.2f}  "
                f"{'-' if row.yesterday_mae is None else f'{row.yesterday_mae:.2f}':>19}  "
                f"{row.coverage:>19.0%}"
                for row in skill
            ),
        ]
        if (ratio := compute_mean_ratio(skill)) is not None:
            lines.append(f"Error over that of persistence: {ratio:.2f}. Below 1 is better.")
        fallback_share = self.forecasts.select((pl.col("method") == "persistence").mean()).item()
        return [*lines, f"{fallback_share:.0%} of the forecast hours fell back to persistence."]

    def save(self, output_directory: Path | str) -> None:
        """Write forecast.csv and forecast_skill.csv to `output_directory`."""
        for name, table in (("forecast.csv", self.forecasts), ("forecast_skill.csv", self.skill)):
            with write_atomically(Path(output_directory, name)) as path:
                write_csv(table, path)


def forecast_readings(
    readings: Readings,
    options: AnalysisOptions,
    first_day: str | None = None,
    last_day: str | None = None,
    unhealthy: float | None = None,
) -> ForecastResult:
    """Replay the forecasts issued from `first_day` to `last_day` (local days, both included).

    Earlier readings are still learned from. `unhealthy` (µg/m³) defaults to the site's.
    """
    unhealthy = _resolve_threshold(unhealthy, options.site)
    start, end = parse_period(first_day, last_day, None, readings.timezone)
    means, area = prepare_inputs(readings, options, None, end)
    check_corrections(options.settings, readings.locations)
    weather = prepare_weather(readings, None, end)
    pipeline = Pipeline(area, readings.locations, options.settings)
    frames = pipeline.process_hours(means, weather=weather).frames
    if not len(frames.time):
        raise HazecutError("no hour has a sensor that can be used; `hazecut analyze` says why")
    town = pl.DataFrame({"time": frames.time, "mean_pm25": compute_mean_and_peak(frames)[0]})
    history = build_history(
        town.with_columns(to_datetime()),
        weather,
        None,
        int(frames.time[0]),
        int(frames.time[-1]) + HOUR,
    )
    return _build_result(replay_forecasts(history, unhealthy), start, end, is_replay=True)


def forecast_site(
    store: Store,
    site: Site,
    first_day: str | None = None,
    last_day: str | None = None,
    unhealthy: float | None = None,
    *,
    replay: bool = False,
) -> ForecastResult:
    """Return the forecasts that the hub issued for `site`, from `first_day` to `last_day`.

    With `replay` or `unhealthy`, or if it issued none, replay the stored history instead.
    """
    start, end = parse_period(first_day, last_day, None, site.timezone)
    if not replay and unhealthy is None:
        rows = read_forecast_rows(store, site.name, start, end and end + HORIZON_COUNT * HOUR)
        if len(rows):
            return _build_result(rows, start, end, is_replay=False)
    first_time = find_history_start(store, site.name)
    last_time = store.get_last_time(TOWN_HOUR, site.name, end)
    if first_time is None or last_time is None or last_time < first_time:
        raise HazecutError(
            f"site {site.name!r} has no closed hour to forecast from; "
            "give files, or run `hazecut rebuild` after an import"
        )
    history = read_history(store, site.name, int(first_time), int(last_time) + HOUR)
    rows = replay_forecasts(history, _resolve_threshold(unhealthy, site))
    return _build_result(rows, start, end, is_replay=True)


def _resolve_threshold(unhealthy: float | None, site: Site | None) -> float:
    if unhealthy is None:
        return (site.alerts if site else AlertSettings()).unhealthy
    if not 0 < unhealthy <= 10_000:
        raise HazecutError(f"--unhealthy must be above 0 and at most 10,000, not {unhealthy:g}")
    return unhealthy


def _build_result(
    rows: pl.DataFrame, start: float | None, end: float | None, *, is_replay: bool
) -> ForecastResult:
    """Select the `rows` issued at the end of an hour in [`start`, `end`), in Unix seconds."""
    issued_at = to_epoch_seconds("issued_at")
    rows = rows.filter(issued_at.is_between(start or 0, end or float("inf"), closed="right"))
    if rows.is_empty():
        raise HazecutError("no forecast is in the period of --from and --to")
    return ForecastResult(rows, is_replay)
