"""The forecast model: causality, skill, calibration, fallback and weather."""

from functools import cache

import numpy as np
import polars as pl
import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st
from polars.testing import assert_frame_equal

from hazecut_core.analysis.forecast.features import CONTEXT_HOURS
from hazecut_core.analysis.forecast.history import build_history
from hazecut_core.analysis.forecast.model import issue_forecast, replay_forecasts, train_model
from hazecut_core.analysis.forecast.scoring import compute_mean_ratio, compute_skill
from hazecut_core.model.columns import to_datetime, to_epoch_seconds
from hazecut_core.model.time import DAY, HOUR
from hazecut_core.simulation import NEW_YEAR_2026 as START

ISSUED_AT = to_epoch_seconds("issued_at")


def build_table(**columns):
    times = START + HOUR * np.arange(len(next(iter(columns.values()))))
    return pl.DataFrame({"time": times} | columns, nan_to_null=True).with_columns(to_datetime())


def generate_noise(days, memory=0.9, seed=0):
    values = np.random.default_rng(seed).normal(0, 0.1, days * 24)
    for index in range(1, len(values)):
        values[index] += memory * values[index - 1]
    return values


def generate_cycle(days):
    cycle = 0.6 * np.sin(np.arange(days * 24) * np.pi / 12)
    return (30 * np.exp(cycle + generate_noise(days))).round(2)


def build_weather_forecasts(wind_speed):
    """Return an exact 24-hour forecast of `wind_speed`, issued at every hour."""
    lead = pl.DataFrame({"lead": pl.Series(np.arange(24) * HOUR * 1000).cast(pl.Duration("ms"))})
    rows = build_table(wind_speed=wind_speed).join(lead, how="cross")
    return rows.with_columns(issued_at=pl.col("time") - pl.col("lead"))


def replay(pm25, weather=None, weather_forecasts=None):
    town = build_table(mean_pm25=pm25)
    weather = town.select("time") if weather is None else weather
    history = build_history(town, weather, weather_forecasts, START, START + len(pm25) * HOUR)
    return replay_forecasts(history, 36)


def score_after(rows, days):
    return compute_skill(rows.filter(START + days * DAY < ISSUED_AT))


@cache
def build_irregular_case():
    """Return inputs with gaps, and with weather that starts late, and their forecasts."""
    pm25, random = generate_cycle(40), np.random.default_rng(1)
    pm25[random.random(len(pm25)) < 0.03], pm25[300:340] = np.nan, np.nan
    wind_speed = random.uniform(0, 6, len(pm25))
    wind_speed[:200] = np.nan
    weather = build_table(wind_speed=wind_speed, temperature=wind_speed * 3)
    weather_forecasts = build_weather_forecasts(wind_speed).filter(ISSUED_AT > START + 20 * DAY)
    return pm25, weather, weather_forecasts, replay(pm25, weather, weather_forecasts)


@settings(max_examples=6)
@given(st.integers(1, 40 * 24))
@example(320)
@example(18 * 24)
@example(39 * 24 - 1)
def test_truncating_the_input_changes_no_earlier_forecast(hour_count):
    pm25, weather, weather_forecasts, complete = build_irregular_case()
    end = START + hour_count * HOUR
    actual = replay(
        pm25[:hour_count], weather[:hour_count], weather_forecasts.filter(end >= ISSUED_AT)
    )
    expected = complete.filter(end >= ISSUED_AT)
    assert_frame_equal(actual.drop("observed"), expected.drop("observed"), check_exact=True)


def test_live_forecast_from_recent_hours_equals_the_replay():
    pm25, weather, weather_forecasts, complete = build_irregular_case()
    inputs = (build_table(mean_pm25=pm25), weather, weather_forecasts)
    midnight = START + 38 * DAY
    model, end = train_model(build_history(*inputs, START, midnight)), midnight + 7 * HOUR
    actual = issue_forecast(model, build_history(*inputs, end - CONTEXT_HOURS * HOUR, end), 36)
    assert "model" in actual["method"]
    assert_frame_equal(actual.drop("observed"), complete.filter(end == ISSUED_AT).drop("observed"))


def test_daily_cycle_is_learned_with_calibrated_intervals_and_probabilities():
    rows = replay(generate_cycle(60)).filter(ISSUED_AT > START + 20 * DAY).drop_nulls("observed")
    skill = compute_skill(rows)
    assert compute_mean_ratio(skill) < 0.7
    assert all(0.7 < horizon.coverage < 0.9 for horizon in skill)
    assert rows.select(pl.col("pm25").is_between("lower", "upper").all()).item()
    outcome = (rows["observed"] >= 36).cast(pl.Float64)
    assert ((rows["p_unhealthy"] - outcome) ** 2).mean() < 0.6 * outcome.var()


def test_horizons_fall_back_when_persistence_wins():
    steps = np.random.default_rng(0).choice([10.0, 30.0, 90.0], 10).repeat(100)
    rows = replay(steps).filter(ISSUED_AT > START + 10 * DAY, status="ok", horizon_hours=1)
    assert set(rows["method"]) == {"persistence"}
    assert rows["pm25"].to_list() == rows["persistence"].to_list()


def test_short_history_and_gaps_are_reported():
    rows = build_irregular_case()[-1]

    def get_labels(hour_count):
        issue = rows.filter(START + hour_count * HOUR == ISSUED_AT, horizon_hours=6)
        return issue.select("status", "method").rows()

    assert get_labels(100) == [("short_history", "persistence")]
    assert get_labels(290) == [("ok", "model")]
    assert get_labels(320) == []
    assert get_labels(343) == [("after_gap", "persistence")]
    assert get_labels(370) == [("ok", "model")]


def test_measured_and_forecast_weather_each_add_skill():
    wind_speed = 2 * np.exp(4 * generate_noise(40, 0.7, seed=2))
    pm25 = (80 / (1 + np.roll(wind_speed, 1)) * np.exp(generate_noise(40) / 4)).round(2)
    weather = build_table(wind_speed=wind_speed)
    plain, measured, forecast = (
        {horizon.horizon_hours: horizon.mae for horizon in score_after(replay(pm25, *inputs), 25)}
        for inputs in ((), (weather,), (weather, build_weather_forecasts(wind_speed)))
    )
    assert measured[1] < 0.7 * plain[1]
    assert forecast[6] < 0.8 * measured[6]


@pytest.mark.parametrize("pm25", [0.0, 10_000.0])
def test_constant_extreme_input_gives_finite_forecasts(pm25):
    rows = replay(np.full(240, pm25))
    assert set(rows["pm25"]) == {pm25}
    assert rows["p_unhealthy"].round().unique().to_list() == [pm25 >= 36]
    assert compute_mean_ratio(compute_skill(rows)) is None
