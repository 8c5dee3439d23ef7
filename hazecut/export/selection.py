"""Query one site and period of a store."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import polars as pl

from hazecut_core.analysis.records import Episode, Frames
from hazecut_core.config.settings import Site
from hazecut_core.errors import HazecutError
from hazecut_core.model.explanation import Explanation, join_episodes
from hazecut_core.model.results import TYPE_COLUMNS
from hazecut_core.model.time import HOUR
from hazecut_core.storage.base import Store
from hazecut_core.storage.queries.chunks import iter_chunks
from hazecut_core.storage.queries.runs import load_run
from hazecut_core.storage.queries.series import read_episodes, read_frames
from hazecut_core.storage.tables import FRAME, READING, SENSOR_HOUR, Table

_EPISODE_SCHEMA = {"start": int, "end": int, "mean_pm25": float, "peak_pm25": float}


@dataclass(frozen=True)
class Selection:
    """The rows of `site` in [`start`, `end`), in Unix seconds; None is unbounded."""

    store: Store
    site: Site
    start: float | None
    end: float | None

    def has_readings(self) -> bool:
        """Sensor-hours count too, since they outlive `raw_days`."""
        tables = (SENSOR_HOUR, READING)
        times = (self.store.get_first_time(table, self.site.name, self.start) for table in tables)
        return any(time is not None and (self.end is None or time < self.end) for time in times)

    def iter_chunks(self, table: Table) -> Iterator[pl.DataFrame]:
        return iter_chunks(self.store, table, self.site.name, self.start, self.end)

    def read_frames(self) -> Frames:
        """Read the frames, raising `HazecutError` if the latest is not on the site's grid."""
        area, latest = self.site.area, self.store.read_latest(FRAME, self.site.name, self.end)
        corner = latest.select("lat", "lon").head(1).to_numpy() - (area.lat[0], area.lon[0])
        if latest.height not in (0, area.cells**2) or (abs(corner) > 1e-5).any():
            raise HazecutError("the stored frames are on another grid; run `hazecut rebuild` first")
        return read_frames(self.store, self.site.name, self.start, self.end)

    def read_episodes(self) -> list[Episode]:
        """Read every episode that overlaps the period, unclipped."""
        return read_episodes(self.store, self.site.name, self.start, self.end)

    def read_episode_table(self) -> pl.DataFrame:
        """Tabulate the episodes, with what the last nightly run found for those still valid."""
        table = pl.DataFrame([vars(episode) for episode in self.read_episodes()], _EPISODE_SCHEMA)
        table.insert_column(2, ((pl.col("end") - pl.col("start")) // HOUR).alias("hours"))
        if (run := load_run(self.store, self.site.name, include_maps=False)) is None:
            table = table.with_columns(pl.lit(None, pl.Int64).alias(name) for name in TYPE_COLUMNS)
            return join_episodes(table, Explanation())
        typed = run.typing.episodes.select("start", "end", *TYPE_COLUMNS)
        unchanged_starts = typed.join(table, on=["start", "end"], how="semi")["start"]
        # The episode that was in progress has grown since, and its row says `provisional`.
        is_valid = pl.col("start").is_in(unchanged_starts.implode()) | pl.col("provisional")
        explanation = replace(run.explanation, episodes=run.explanation.episodes.filter(is_valid))
        table = table.join(typed, on=["start", "end"], how="left", maintain_order="left")
        return join_episodes(table, explanation)
