"""Write the page as one HTML file that embeds its documents and needs no network."""

from collections.abc import Iterator, Sequence
from pathlib import Path

import polars as pl

from hazecut_core.analysis.episodes.segmentation import compute_mean_and_peak
from hazecut_core.analysis.patterns import build_sensor_series, build_site_series
from hazecut_core.analysis.records import Analysis, Episode
from hazecut_core.atomic_files import write_atomically
from hazecut_core.config.alerts import AlertSettings
from hazecut_core.config.feeds import Attribution
from hazecut_core.i18n import Language
from hazecut_core.model.explanation import Explanation
from hazecut_core.model.locations import Area, Location
from hazecut_core.model.pollutants import Pollutant
from hazecut_core.model.positions import DEFAULT_POSITION_DECIMALS
from hazecut_core.model.results import StationClusters, TypingResult
from hazecut_core.model.time import HOUR
from hazecut_view.documents import builders
from hazecut_view.documents.explanations import build_episode_rows, build_events_document
from hazecut_view.documents.hourly import HourlyEncoder, encode_raw_values
from hazecut_view.documents.paper_clusters import build_paper_document
from hazecut_view.documents.patterns import build_patterns_document
from hazecut_view.documents.pollutant import build_pollutant_fields
from hazecut_view.page.rendering import render_page

_DEFAULT_ALERT_SETTINGS = AlertSettings()


def write_report(
    path: Path,
    *,
    name: str,
    area: Area,
    locations: Sequence[Location],
    timezone: str,
    analysis: Analysis,
    episodes: Sequence[Episode],
    typing: TypingResult | None,
    stations: StationClusters | None = None,
    period: tuple[int, int] | None = None,
    alert_settings: AlertSettings = _DEFAULT_ALERT_SETTINGS,
    position_decimals: int = DEFAULT_POSITION_DECIMALS,
    attributions: Sequence[Attribution] = (),
    language: Language = "en",
    pollutant: Pollutant | None = None,
    explanation: Explanation | None = None,
    weather: pl.DataFrame | None = None,
    paper: bool = False,
    type_count: int | None = None,
) -> None:
    """Write the report for the site `name` to `path`, atomically.

    `period` is the [start, end) in Unix seconds that should have frames, by default from the
    first frame to the last. `alert_settings` determine each hour's level and category.
    Positions are rounded to `position_decimals`. `language` is the one that the report opens in.
    `pollutant` is what the values are of, unless PM2.5.
    `weather` is hourly. `paper` and `type_count` are the options that `typing` was made with.
    """
    frames = analysis.frames
    first, end = period or (None, None)
    if period is None and len(frames.time):
        first, end = int(frames.time[0]), int(frames.time[-1]) + HOUR
    mean, peak = compute_mean_and_peak(frames)
    series = {"mean": mean, "peak": peak, "sensors": frames.sensors, "score": frames.score}
    explanation = explanation or Explanation()
    rows = build_episode_rows(episodes, explanation)
    timeline = builders.build_period_document(frames.time, analysis.boundaries, rows, **series)
    encoder = HourlyEncoder(frames, analysis.sensor_hours, alert_settings, pollutant)
    hours = pl.DataFrame({"time": frames.time, "mean_pm25": mean, "sensors": frames.sensors})

    def generate_documents() -> Iterator[tuple[str, object]]:
        site = builders.build_site_document(
            name, area, locations, timezone, position_decimals, attributions
        )
        yield "site", site | build_pollutant_fields(pollutant) | {"language": language}
        yield "status", builders.Status(first, end, due=end)
        yield (
            "types",
            typing
            and builders.build_types_document(
                typing, stations, typing.notes, position_decimals, type_count, paper
            ),
        )
        if paper and typing:
            yield "paper", build_paper_document(typing)
        unhealthy = pollutant.scale.unhealthy if pollutant else alert_settings.unhealthy
        yield "events", build_events_document(explanation, unhealthy)
        site_series = build_site_series(frames.time, mean)
        all_series = pl.concat([site_series, build_sensor_series(analysis.sensor_hours)])
        yield "patterns", build_patterns_document(all_series, weather, timezone)
        yield "sensors", encoder.summarize_sensors(locations)
        yield "period", timeline
        daily_period = first or 0, end or 0
        yield "daily", builders.build_daily_document(hours, daily_period, timezone, pollutant)
        raw_values = encode_raw_values(analysis.sensor_hours)
        for day, document in encoder.encode_days():
            yield f"day-{day}", document | {"raw": raw_values.get(day, {})}

    with write_atomically(path) as temporary_path, temporary_path.open("wb") as file:
        file.writelines(render_page(generate_documents()))
