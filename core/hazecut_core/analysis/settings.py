"""The settings that affect analysis results: the table `[site.analysis]`."""

import math
from datetime import UTC, datetime
from itertools import pairwise
from typing import Any, Literal, get_args

import msgspec

from hazecut_core.errors import HazecutError

DetectorName = Literal["contrast", "rs", "hd", "ed", "sb"]
GriddingName = Literal["kriging", "idw"]
HumidityCorrection = Literal["none", "barkjohn2021", "epa"]

DETECTORS: tuple[DetectorName, ...] = get_args(DetectorName)

# The lower bound of each level of Taiwan's ten-band PM2.5 index, in µg/m³.
TAIWAN_LEVELS = (0.0, 12.0, 24.0, 36.0, 42.0, 48.0, 54.0, 59.0, 65.0, 71.0)

_CHOICES = {
    "detector": DETECTORS,
    "gridding": get_args(GriddingName),
    "humidity_correction": get_args(HumidityCorrection),
}
_RANGES = {
    "sensitivity": (0.01, 100),
    "min_episode_hours": (1, 168),
    "window_hours": (1, 48),
    "threshold": (0.001, 1e6),
    "sb_a": (-100, 100),
    "sb_b": (0.1, 3),
}


class LinearCorrection(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    """`slope × channel + offset`, where `channel` is the quantity used in the fit."""

    slope: float = 1.0
    offset: float = 0.0
    channel: Literal["pm25", "pm25_cf1"] = "pm25"

    def __post_init__(self) -> None:
        if not (0 < self.slope < math.inf and math.isfinite(self.offset)):
            raise HazecutError(
                "a correction needs a slope above 0 and a finite offset, "
                f"not slope = {self.slope:g} and offset = {self.offset:g}"
            )


class DatedCorrection(LinearCorrection, frozen=True, forbid_unknown_fields=True):
    """A correction of `sensors`, names or patterns like `school-*`, in [`since`, `until`).

    The times are dates or ISO 8601 times, in UTC unless they have an offset.
    """

    sensors: tuple[str, ...] = ()
    since: Any = None
    until: Any = None

    def __post_init__(self) -> None:
        super().__post_init__()
        if not self.sensors:
            raise HazecutError('a correction needs sensors, like ["roof", "school-*"]')
        start, end = self.period
        if start >= end:
            raise HazecutError(f"since = {self.since} must be before until = {self.until}")

    @property
    def period(self) -> tuple[float, float]:
        """`since` and `until` in Unix seconds."""
        return _parse_time(self.since, -math.inf), _parse_time(self.until, math.inf)


def _parse_time(value: object, default: float) -> float:
    if value is None:
        return default
    try:
        time = datetime.fromisoformat(str(value))
    except ValueError:
        raise HazecutError(f"since and until must be like 2026-03-01, not {value!r}") from None
    return time.replace(tzinfo=time.tzinfo or UTC).timestamp()


class AnalysisSettings(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    detector: DetectorName = "contrast"
    sensitivity: float = 1.0  # Divides the detector's threshold: higher finds more boundaries.
    min_episode_hours: int = 2
    checks: bool = True
    gridding: GriddingName = "kriging"
    levels: tuple[float, ...] = TAIWAN_LEVELS
    humidity_correction: HumidityCorrection = "none"
    corrections: dict[str, LinearCorrection] = msgspec.field(default_factory=dict)  # By sensor.
    correction: tuple[DatedCorrection, ...] = ()  # Overrides `corrections`; the last match wins.

    # For RS, HD, ED and SB only.
    window_hours: int = 4
    threshold: float | None = None  # If None, it adapts to the recent distances.
    sb_a: float = 1.0
    sb_b: float = 1.2

    @property
    def has_corrections(self) -> bool:
        return bool(self.corrections or self.correction) or self.humidity_correction != "none"

    def __post_init__(self) -> None:
        for name, choices in _CHOICES.items():
            if (value := getattr(self, name)) not in choices:
                raise HazecutError(f"{name} must be one of {', '.join(choices)}, not {value!r}")
        for name, (minimum, maximum) in _RANGES.items():
            if (value := getattr(self, name)) is not None and not minimum <= value <= maximum:
                raise HazecutError(f"{name} must be from {minimum:g} to {maximum:g}, not {value:g}")
        is_increasing = all(low < high < math.inf for low, high in pairwise(self.levels))
        if len(self.levels) != len(TAIWAN_LEVELS) or self.levels[0] != 0 or not is_increasing:
            raise HazecutError(
                "levels must be ten rising concentrations, the first of them 0, "
                f"not {list(self.levels)}"
            )
        if self.threshold is not None and self.detector == "contrast":
            raise HazecutError(
                f"threshold = {self.threshold:g} applies only to rs, hd, ed and sb; "
                "for contrast set sensitivity"
            )
