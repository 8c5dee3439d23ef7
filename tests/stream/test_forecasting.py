"""Forecasts on a running hub and in its store."""

import json

import polars as pl
from polars.testing import assert_frame_equal

from hazecut.forecasting import forecast_site
from hazecut_core.analysis.forecast.records import build_forecast_document
from hazecut_core.model.columns import to_datetime, to_epoch_seconds
from hazecut_core.model.time import DAY, HOUR
from hazecut_core.simulation import Town
from hazecut_core.storage.queries.forecasts import (
    FORECAST_LATEST,
    read_current_forecast,
    read_forecast_rows,
    read_history,
)
from hazecut_core.storage.queries.weather_forecasts import write_weather_forecast
from hazecut_core.storage.tables import READING
from tests.support.hub import Device, ManualClock, run_processor, wait_until_settled, write_settings
from tests.support.servers import wait_until


def test_hub_issues_scores_and_keeps_forecasts(tmp_path, store, mosquitto):
    town = Town(hours=9 * 24 + 2, sensors=4)
    settings = write_settings(
        tmp_path,
        town.locations,
        site_lines="cells = 3",
        broker=f"mqtt://127.0.0.1:{mosquitto.port}",
    )
    readings, first_issue = town.generate_readings(), town.end - 2 * HOUR
    store.write(READING, "town", readings.rename({"sensor": "node"}))
    clock = ManualClock(first_issue + 90)

    def wait_for_issue(issued_at):
        def find_forecast():
            forecast = read_current_forecast(store, "town", clock.time)
            return forecast and forecast.issued_at == issued_at and forecast

        clock.time = issued_at + 90
        return wait_until(find_forecast)

    with run_processor(settings, store, clock), Device(mosquitto.port) as device:
        first = wait_for_issue(first_issue)
        assert (first.status, first.skill, len(first.hours)) == ("ok", [], 24)
        second = wait_for_issue(first_issue + HOUR)
        assert [(skill.horizon_hours, skill.count) for skill in second.skill] == [(1, 1)]
        issued = read_forecast_rows(store, "town")
        replayed = forecast_site(store, settings.sites[0], replay=True).forecasts
        assert_frame_equal(issued, replayed.tail(48))

        last_hour = readings.filter(to_epoch_seconds() == first_issue)
        late_time = pl.col("time") + pl.duration(minutes=30)
        device.publish_readings(last_hour.with_columns(pl.col("pm25") * 2, time=late_time))
        wait_until_settled(settings, first_issue + HOUR)
        wait_for_issue(town.end)
        revised = read_forecast_rows(store, "town").head(48)
        assert revised["observed"][0] > 1.2 * issued["observed"][0]
        assert_frame_equal(revised.drop("observed"), issued.drop("observed"))

        gap = wait_for_issue(town.end + HOUR)
        assert (gap.status, gap.hours) == ("no_data", [])
        assert store.read(FORECAST_LATEST, "town", town.end + HOUR).is_empty()
    document = json.loads(json.dumps(build_forecast_document("town", second)))
    assert document["hours"][0]["time"] == document["issued_at"] == "2026-01-10T01:00:00Z"
    assert read_current_forecast(store, "town", town.end + DAY) is None


def test_weather_forecast_is_used_only_after_its_fetch(store):
    start = 100 * DAY
    times = pl.DataFrame({"time": range(start, start + 2 * DAY, HOUR)}).with_columns(to_datetime())
    for fetch_hour, wind_speed in ((1.5, 1.0), (3.01, 2.0)):
        rows = times.with_columns(wind_speed=wind_speed)
        write_weather_forecast(store, "town", start + fetch_hour * HOUR, rows)
    history = read_history(store, "town", start, start + 12 * HOUR)
    expected = [None, 1, 1, *[2] * 7, None, None]  # For the issues at 01:00 to 12:00.
    for horizon_index in (0, 23):
        values = history.weather_forecast["wind_speed"][:, horizon_index]
        assert pl.Series(values, nan_to_null=True).to_list() == expected
