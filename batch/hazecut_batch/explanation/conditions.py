"""The weather and calendar conditions that are tested for associations."""

from dataclasses import dataclass
from importlib.resources import files

import holidays
import polars as pl

from hazecut_core.model.regions import describe_bearing

CALM_BELOW = 1.0  # In m/s. A calm has no meaningful direction.
WINDY_FROM = 3.0
RAIN_FROM = 0.1  # In mm per hour.

_SECTORS = ("N", "NE", "E", "SE", "S", "SW", "W", "NW")
# Seasons are named by their months, which holds in both hemispheres and in the tropics.
_SEASONS = {
    "DJF": "December to February",
    "MAM": "March to May",
    "JJA": "June to August",
    "SON": "September to November",
}
_DEFAULT_WEEKEND = (5, 6)  # Monday is 0.


@dataclass(frozen=True)
class Condition:
    """`expression` is null in an hour where the quantity is unknown. `phrase` completes "It is
    more common ...". Conditions with one `quantity` are mutually exclusive."""

    quantity: str
    comparison: str
    expression: pl.Expr
    phrase: str
    is_weather: bool

    @property
    def name(self) -> str:
        return self.quantity + self.comparison


def find_country(timezone: str) -> str | None:
    """Return the ISO 3166 code of the country of `timezone`, if its holidays are known."""
    lines = files("tzdata.zoneinfo").joinpath("zone.tab").read_text("utf-8").splitlines()
    code = next((line[:2] for line in lines if line.split("\t")[2:3] == [timezone]), None)
    return code if code and hasattr(holidays, code) else None


def list_weather_conditions() -> list[Condition]:
    """List conditions on the columns of `compute_hourly_weather`."""
    speed, humidity = pl.col("wind_speed"), pl.col("humidity")
    is_moderate = speed.is_between(CALM_BELOW, WINDY_FROM, closed="left")
    sector = pl.when(speed.fill_null(CALM_BELOW) >= CALM_BELOW).then(
        (pl.col("wind_direction") + 22.5) // 45 % 8
    )
    rows = [
        ("wind_speed", "<1", speed < CALM_BELOW, "in calm air"),
        ("wind_speed", "=1-3", is_moderate, "in wind of 1 to 3 m/s"),
        ("wind_speed", ">=3", speed >= WINDY_FROM, "in wind of 3 m/s or more"),
        *(
            ("wind_direction", f"={name}", sector == index, f"in wind from the {bearing}")
            for index, name in enumerate(_SECTORS)
            for bearing in [describe_bearing(index * 45)]
        ),
        ("humidity", "<40", humidity < 40, "in dry air"),
        ("humidity", "=40-80", humidity.is_between(40, 80, closed="left"), "at medium humidity"),
        ("humidity", ">=80", humidity >= 80, "in humid air"),
        ("precipitation", ">=0.1", pl.col("precipitation") >= RAIN_FROM, "in rain"),
    ]
    return [Condition(*row, is_weather=True) for row in rows]


def list_calendar_conditions(country: str | None, years: range) -> list[Condition]:
    """List conditions on the column `local_time`, with the holidays of `country` in `years`."""
    local = pl.col("local_time").dt
    calendar = holidays.country_holidays(country, years=years) if country else None
    weekend = list(_DEFAULT_WEEKEND if calendar is None else calendar.weekend)
    rows = [
        *(
            (
                "hour",
                f"={hour:02}-{hour + 6:02}",
                local.hour() // 6 == hour // 6,
                f"from {hour:02}:00 to {hour + 6:02}:00",
            )
            for hour in range(0, 24, 6)
        ),
        ("weekend", "=true", (local.weekday() - 1).is_in(weekend), "at weekends"),
        *(
            ("season", f"={name}", local.month() // 3 % 4 == index, f"from {months}")
            for index, (name, months) in enumerate(_SEASONS.items())
        ),
    ]
    if calendar:
        rows.append(("holiday", "=true", local.date().is_in(list(calendar)), "on public holidays"))
    return [Condition(*row, is_weather=False) for row in rows]
