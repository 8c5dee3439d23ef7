"""An issued forecast and its JSON document. Times are Unix seconds, and concentrations µg/m³."""

from typing import Any, Literal

import msgspec

from hazecut_core.model.time import DAY, HOUR, format_iso

HORIZON_COUNT = 24
REPORTED_HORIZONS = (1, 3, 6, 12, 24)
LIKELY_PROBABILITY = 0.6
MAX_FORECAST_AGE_SECONDS = 3 * HOUR
RECENT_SKILL_SECONDS = 14 * DAY

Status = Literal["ok", "short_history", "after_gap", "no_data"]

STATUS_NOTES = {
    "ok": "",
    "short_history": "There is less than a week of history, so this forecast assumes no change.",
    "after_gap": "Much of the last day has no readings, so this forecast assumes no change.",
    "no_data": "There is no forecast, because the last hour has too few readings.",
    "unavailable": "There is no recent forecast.",
}


class ForecastHour(msgspec.Struct, frozen=True):
    time: int
    horizon_hours: int  # 1 is the hour that starts at the issue time.
    pm25: float
    lower: float  # `lower` to `upper` is the 80% interval.
    upper: float
    p_unhealthy: float
    method: Literal["model", "persistence"]


class HorizonSkill(msgspec.Struct, frozen=True):
    """Scores of one horizon. The field names are stored names, in `forecast_issue.skill`."""

    horizon_hours: int
    count: int
    mae: float
    persistence_mae: float
    yesterday_mae: float | None
    mae_ratio: float | None  # `mae` over `persistence_mae`; None if that is 0.
    coverage: float  # The share of observations inside the interval.


class Forecast(msgspec.Struct, frozen=True):
    issued_at: int  # The end of the last hour seen.
    status: Status
    unhealthy: float  # The threshold of `p_unhealthy`.
    hours: list[ForecastHour]  # Empty if `status` is "no_data".
    skill: list[HorizonSkill]  # Of the forecasts scored in the last `RECENT_SKILL_SECONDS`.

    @property
    def note(self) -> str:
        return STATUS_NOTES[self.status]

    def get_peak_hour(self) -> ForecastHour | None:
        return max(self.hours, key=lambda hour: hour.pm25, default=None)

    def get_likely_unhealthy_hours(self) -> list[ForecastHour]:
        """Return the hours whose `p_unhealthy` reaches `LIKELY_PROBABILITY`, if `status` is ok."""
        hours = self.hours if self.status == "ok" else []
        return [hour for hour in hours if hour.p_unhealthy >= LIKELY_PROBABILITY]


def build_forecast_document(site: str, forecast: Forecast | None) -> dict[str, Any]:
    """Return the JSON object of `forecast` that the API, MQTT and the page share."""
    status = forecast.status if forecast else "unavailable"
    likely_hours = forecast.get_likely_unhealthy_hours() if forecast else []
    return {
        "site": site,
        "issued_at": format_iso(forecast.issued_at) if forecast else None,
        "status": status,
        "note": STATUS_NOTES[status],
        "unhealthy": forecast.unhealthy if forecast else None,
        "likely_unhealthy_from": format_iso(likely_hours[0].time) if likely_hours else None,
        "hours": [
            msgspec.structs.asdict(hour) | {"time": format_iso(hour.time)}
            for hour in (forecast.hours if forecast else [])
        ],
        "skill": msgspec.to_builtins(forecast.skill if forecast else []),
    }
