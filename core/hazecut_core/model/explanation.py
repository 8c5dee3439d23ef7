"""Records that explain episodes: phases, events, transport, associations and hot spots."""

from dataclasses import dataclass, field
from typing import Literal, get_args

import polars as pl

from hazecut_core.model.columns import to_datetime

Phase = Literal["clean", "accumulation", "transport", "stagnation", "dispersion", "diminishing"]
PHASES: tuple[Phase, ...] = get_args(Phase)

TIME_COLUMNS = ("start", "end", "peak_time")


def _define_floats(names: str) -> dict[str, type]:
    return dict.fromkeys(names.split(), float)


# The column names are stored names.
EPISODE_SCHEMA = pl.Schema(
    {"start": int, "phase": str, "provisional": bool, "event": int}
    | _define_floats("local_share from_direction speed_kmh")
    | {"coarse_dust": bool}
)
EVENT_SCHEMA = pl.Schema(
    {"event": int, "start": int, "end": int, "peak_time": int, "hours": int}
    | _define_floats("mean_pm25 peak_pm25 excess")
    | {"rank": int}
    | _define_floats("local_share from_direction speed_kmh")
    | {"coarse_dust": bool}
    | _define_floats("wind_speed wind_direction humidity")
    | {"ending": str}
    | _define_floats("end_wind_speed end_wind_direction end_precipitation")
    | {"description": str}
)
ASSOCIATION_SCHEMA = pl.Schema(
    {"group": str, "condition": str}
    | _define_floats("lift lift_low lift_high")
    | {"significant": bool, "adjusted_lift": float, "hours": int, "description": str}
)
HOT_SPOT_SCHEMA = pl.Schema({"sensor": str, "ratio": float, "day_share": float, "days": int})


@dataclass(frozen=True)
class PollutantScale:
    """The words and levels of the analyzed pollutant. The defaults are those of PM2.5.

    `grades` has each grade's lower bound and name, ascending; the first grade is clean air.
    `mixed_grade` names a type that is only partly clean.
    """

    label: str = "PM2.5"
    unit: str = "µg/m³"
    unhealthy: float = 36.0
    grades: tuple[tuple[float, str], ...] = (
        (0.0, "clean air"),
        (15.0, "haze"),  # The WHO's guideline for a day's mean.
        (36.0, "smog"),
        (71.0, "heavy smog"),  # The top level of Taiwan's index.
    )
    mixed_grade: str = "light haze"

    @property
    def clean(self) -> float:
        """The concentration below which air is clean."""
        return min(self.grades[1][0], self.unhealthy)


PM25_SCALE = PollutantScale()


def build_pm25_scale(unhealthy: float) -> PollutantScale:
    """Return the PM2.5 scale of a site whose unhealthy level is `unhealthy` µg/m³."""
    return PollutantScale(unhealthy=unhealthy)


@dataclass(frozen=True)
class Transport:
    """How a change crossed the network. `from_direction` is degrees clockwise from north."""

    from_direction: float
    speed_kmh: float


@dataclass(frozen=True)
class Explanation:
    """Tables with the schemas above. Times are Unix seconds, and `events` is sorted by `rank`."""

    episodes: pl.DataFrame = field(default_factory=EPISODE_SCHEMA.to_frame)
    events: pl.DataFrame = field(default_factory=EVENT_SCHEMA.to_frame)
    associations: pl.DataFrame = field(default_factory=ASSOCIATION_SCHEMA.to_frame)
    hot_spots: pl.DataFrame = field(default_factory=HOT_SPOT_SCHEMA.to_frame)


def join_episodes(episodes: pl.DataFrame, explanation: Explanation) -> pl.DataFrame:
    """Add the columns of `explanation.episodes` to `episodes`, by `start` in Unix seconds."""
    return episodes.join(explanation.episodes, on="start", how="left", maintain_order="left")


def convert_times(table: pl.DataFrame) -> pl.DataFrame:
    """Convert the `TIME_COLUMNS` of `table` from Unix seconds to UTC datetimes."""
    return table.with_columns(to_datetime(name) for name in TIME_COLUMNS if name in table)
