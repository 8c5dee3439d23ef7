"""The response schemas of the OpenAPI document. Tests check the responses against them."""

from datetime import datetime
from typing import Any, Generic, Literal, TypeVar

from pydantic import BaseModel, Field

from hazecut_core.analysis.air_quality.categories import Category
from hazecut_core.analysis.air_quality.records import Trend
from hazecut_core.analysis.records import Kind
from hazecut_core.model.explanation import Phase

_Item = TypeVar("_Item")


class Error(BaseModel):
    detail: str


class Page(BaseModel, Generic[_Item]):
    items: list[_Item]
    next: str | None = Field(description="The next page's URL, relative to this request's.")


class Attribution(BaseModel):
    """A credit that the terms of a feed require wherever its data is shown."""

    text: str
    url: str


class Site(BaseModel):
    site: str
    centre: tuple[float, float] = Field(description="Latitude and longitude.")
    size_km: float
    cells: int = Field(description="Cells along each side of a frame.")
    timezone: str
    language: str
    index: str | None = Field(description="The code of the official air quality index.")
    unhealthy: float = Field(description="The PM2.5 at which the category is unhealthy.")
    simulated: bool
    attribution: list[Attribution]


class Alert(BaseModel, extra="allow"):
    """The further keys are those of the alert's MQTT payload, and depend on `kind`."""

    id: str
    kind: str
    time: datetime
    raised_at: datetime
    title: str
    message: str
    open: bool = Field(description="Whether it is still in force.")


class OpenAlert(BaseModel):
    id: str
    kind: str
    time: datetime
    title: str
    titles: dict[str, str] = Field(description="Translations of `title`, by language.")
    sensors: list[str]


class SensorConditions(BaseModel):
    sensor: str
    lat: float
    lon: float
    time: datetime
    pm25: float = Field(description="Calibrated wherever a calibration applies.")
    flag: str | None
    interval: float = Field(description="Seconds between readings.")
    raw_pm25: float | None
    calibrated: bool
    name: str
    role: str


class AirQualityIndex(BaseModel):
    """The PM2.5 sub-index of the site's official index."""

    index: str
    label: str
    value: int | None = Field(description="Null with too few hours.")
    display: str | None
    category: str
    pm25: float | None = Field(description="The index's own average.")
    color: str | None
    advice: str | None


class Headline(BaseModel):
    """The worse of the official index and the current category."""

    label: str
    advice: str
    severity: Category
    color: str | None
    source: Literal["index", "current"]


class CurrentConditions(BaseModel):
    """Without fresh readings, the values are null and the category is `unknown`."""

    site: str
    time: datetime
    mean_pm25: float | None
    max_pm25: float | None
    level_pm25: float | None = Field(description="The value that the category follows.")
    level_location: tuple[float, float] | None
    category: Category
    trend: Trend | None
    calibrated: bool
    aqi: AirQualityIndex | None = None
    headline: Headline
    alerts: list[OpenAlert]
    sensors: list[SensorConditions]


class ForecastHour(BaseModel):
    """`lower` and `upper` bound the 80% interval of the town's mean."""

    time: datetime
    horizon_hours: int
    pm25: float
    lower: float
    upper: float
    p_unhealthy: float
    method: str


class ForecastSkill(BaseModel):
    """Mean absolute errors of recent forecasts. A `mae_ratio` below 1 beats persistence."""

    horizon_hours: int
    count: int
    mae: float
    persistence_mae: float
    yesterday_mae: float | None
    mae_ratio: float | None
    coverage: float


class Forecast(BaseModel):
    """`hours` is empty if there is no recent forecast, and `note` says why."""

    site: str
    issued_at: datetime | None
    status: str
    note: str
    unhealthy: float | None
    likely_unhealthy_from: datetime | None
    hours: list[ForecastHour]
    skill: list[ForecastSkill]


class Sensor(BaseModel):
    sensor: str
    name: str | None
    role: Literal["reference", "weather"] | None
    lat: float | None = Field(description="Rounded, to about 100 m by default.")
    lon: float | None


class Reading(BaseModel, extra="allow"):
    """Any other quantity that the sensor measured is a further key."""

    time: datetime
    pm25: float | None = Field(description="As measured.")
    value: float | None = Field(description="Calibrated wherever a calibration applies.")
    calibrated: bool


class SensorHour(Reading):
    count: int | None = Field(description="Readings in the hour.")
    flag: str | None = Field(description="Why the hour is not in the frame.")


class TownHour(BaseModel):
    time: datetime
    mean_pm25: float
    peak_pm25: float = Field(description="The highest cell.")
    sensors: int


class Frame(BaseModel):
    """Maps are rows from north to south, each from west to east."""

    time: datetime
    sensors: int
    lat: list[float] = Field(description="Of each row's centre.")
    lon: list[float] = Field(description="Of each column's centre.")
    pm25: list[list[float]]
    level: list[list[int]]
    support: list[list[int]] = Field(description="Sensors near each cell; 0 if all are far.")


class FrameFeatures(BaseModel):
    """One polygon for each cell, with its `time`, `row`, `col`, `pm25`, `level` and `support`."""

    type: Literal["FeatureCollection"]
    features: list[dict[str, Any]]


class Boundary(BaseModel):
    time: datetime
    detected_at: datetime
    kind: Kind
    score: float
    before: float
    after: float


class Episode(BaseModel):
    """The nullable fields are set by the nightly run."""

    start: datetime
    end: datetime
    hours: int
    mean_pm25: float
    peak_pm25: float
    type: int | None
    phase: Phase | None
    provisional: bool | None = Field(description="Whether `phase` can still change.")
    event: int | None
    local_share: float | None
    from_direction: float | None = Field(description="Degrees, of the change that began it.")
    speed_kmh: float | None
    coarse_dust: bool | None


class Event(BaseModel, extra="allow"):
    """Further keys give the weather during it and at its end."""

    event: int
    start: datetime
    end: datetime
    peak_time: datetime
    hours: int
    mean_pm25: float
    peak_pm25: float
    excess: float = Field(description="µg/m³·h above the unhealthy level.")
    rank: int = Field(description="1 is the worst.")
    description: str | None


class EpisodeType(BaseModel):
    number: int
    name: str
    description: str
    episodes: int
    hours: int
    mean_pm25: float
    gei: list[list[float]]
    field: list[list[float]] = Field(description="The typical PM2.5 of each cell.")
    by_hour: list[int] = Field(description="Hour counts by local hour of the day.")
    by_month: list[int]
