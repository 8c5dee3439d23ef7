"""Result types of `compute_current_conditions`. Concentrations are µg/m³, times Unix seconds."""

from typing import Any, Literal

import msgspec
from msgspec.structs import asdict, force_setattr

from hazecut_core.analysis.air_quality.aqi import Aqi
from hazecut_core.analysis.air_quality.categories import Category
from hazecut_core.analysis.air_quality.headline import Headline
from hazecut_core.analysis.quality.flags import Flag
from hazecut_core.i18n import Text, render_translations
from hazecut_core.model.positions import round_position
from hazecut_core.model.time import format_iso

Trend = Literal["rising", "falling", "steady"]

LOCAL_FLAG = Flag.LOCAL.label
UNCONFIRMED_FLAG = "unconfirmed"


class OpenAlert(msgspec.Struct, frozen=True):
    """An alert that is in force since `time`. The field names are stored."""

    id: str
    kind: str
    time: int
    title: str
    sensors: tuple[str, ...] = ()
    titles: dict[str, str] = {}  # Translations of `title`, by language.

    def __post_init__(self) -> None:
        if isinstance(self.title, Text):
            force_setattr(self, "titles", render_translations(self.title))
            force_setattr(self, "title", str(self.title))


class SensorConditions(msgspec.Struct, frozen=True):
    """A sensor's newest reading, corrected. `interval` is the seconds between its readings."""

    sensor: str
    lat: float
    lon: float
    time: int
    pm25: float
    flag: str | None
    interval: float
    raw_pm25: float | None = None
    calibrated: bool = False
    name: str = ""
    role: str = ""

    @property
    def is_faulty(self) -> bool:
        """Whether `pm25` says nothing about the site's air."""
        return self.flag not in (None, LOCAL_FLAG, UNCONFIRMED_FLAG)


class CurrentConditions(msgspec.Struct, frozen=True):
    """`category` follows `level_pm25`, which is measured at `level_location` (lat, lon) or, where
    that is None, is the mean. `sensors` lists only those that have a fresh reading."""

    site: str
    time: int
    mean_pm25: float | None
    max_pm25: float | None
    level_pm25: float | None
    level_location: tuple[float, float] | None
    category: Category
    trend: Trend | None
    calibrated: bool
    alerts: tuple[OpenAlert, ...]
    sensors: tuple[SensorConditions, ...]
    headline: Headline
    aqi: Aqi | None = None  # None for a site without an official index.

    def to_document(self, position_decimals: int = 3) -> dict[str, Any]:
        """Build the public JSON object, whose times are ISO 8601."""
        document = asdict(self) | {
            "time": format_iso(self.time),
            "headline": asdict(self.headline),
            "alerts": [asdict(alert) | {"time": format_iso(alert.time)} for alert in self.alerts],
            "sensors": [_build_sensor_document(each, position_decimals) for each in self.sensors],
        }
        del document["aqi"]
        return document | {"aqi": asdict(self.aqi)} if self.aqi else document


def _build_sensor_document(sensor: SensorConditions, position_decimals: int) -> dict[str, Any]:
    lat, lon = round_position(sensor.lat, sensor.lon, position_decimals)
    return asdict(sensor) | {"time": format_iso(sensor.time), "lat": lat, "lon": lon}
