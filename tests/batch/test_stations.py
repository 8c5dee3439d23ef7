"""Daily means, station selection and `hazecut stations`."""

import json
from datetime import UTC, date, datetime, timedelta

import numpy as np
import pandas as pd
import polars as pl
import pytest

from hazecut_batch.stations.daily_means import POLLUTANTS, compute_daily_means
from hazecut_batch.stations.pipeline import cluster_stations
from hazecut_core.errors import HazecutError


def build_daily_means(days=30):
    """Stations s0 to s3 are clean and s4 to s7 dirty."""
    rng = np.random.default_rng(0)
    return pl.DataFrame(
        {"day": date(2026, 1, 1) + timedelta(day), "station": f"s{number}"}
        | {name: rng.uniform(10, 15) * (1 + number // 4) for name in ("pm25", "no2", "o3")}
        for day in range(days)
        for number in range(8)
    )


def test_pollutants_exclude_cf1_values_and_particle_counts():
    assert POLLUTANTS == ("pm1", "pm25", "pm10", "so2", "no2", "no", "nox", "o3", "co")


def test_days_are_local_and_need_half_the_median_hour_count():
    start = datetime(2026, 1, 1, 15, tzinfo=UTC)  # 23:00 in Taipei.
    values = [99.0] + [10.0] * 24 + [30.0] * 24
    hours = [start + timedelta(hours=hour) for hour in range(len(values))]
    readings = pl.DataFrame({"time": hours, "sensor": "a", "pm25": values})
    # An hour with more readings has the same weight as any other.
    extra_reading = readings[1:2].with_columns(pl.col("time") + timedelta(minutes=5), pm25=58.0)
    daily = compute_daily_means(pl.concat([readings, extra_reading]), "Asia/Taipei")
    assert daily.sort("day")["pm25"].to_list() == [None, 11, 30]


def test_station_with_too_few_days_is_reported_and_excluded():
    late = (pl.col("station") == "s7") & (pl.col("day") < date(2026, 1, 26))
    result = cluster_stations(build_daily_means().with_columns(no2=pl.when(~late).then("no2")))
    assert result.left_out == {"s7": "needs 12 days of each pollutant, and has 5 of no2"}
    assert result.stations["mvmtc"].to_list() == [1, 1, 1, 1, 2, 2, 2]
    assert result.stations["cluster"].to_list() == [1, 1, 1, 1, 2, 2, 2]


def test_rare_pollutant_is_excluded_unless_requested():
    daily = build_daily_means().with_columns(o3=pl.when(station="s0").then("o3"))
    assert cluster_stations(daily).pollutants == ["pm25", "no2"]
    with pytest.raises(HazecutError, match="needs 4 stations with 12 days of pm25, o3, and 1 of 8"):
        cluster_stations(daily, ["o3", "pm25"])


@pytest.mark.parametrize(
    ("days", "options", "cause"),
    [
        (6, {}, "with 7 days"),
        (30, {"k": 9}, "8 stations cannot make 9 clusters"),
        (
            30,
            {"pollutants": ["so2"]},
            "no readings of so2; the available pollutants are: pm25, no2, o3",
        ),
        (30, {"base": "ward"}, "one of kmeans"),
    ],
)
def test_invalid_request_reports_cause(days, options, cause):
    with pytest.raises(HazecutError, match=cause):
        cluster_stations(build_daily_means(days), **options)


def test_output_is_invariant_to_row_and_column_order(hazecut, tmp_path):
    daily = (
        build_daily_means().rename({"day": "date"}).with_columns(station="=" + pl.col("station"))
    )
    daily.write_csv(tmp_path / "plain.csv")
    shuffled = daily.sample(fraction=1, shuffle=True, seed=0).select(daily.columns[::-1])
    shuffled.write_csv(tmp_path / "shuffled.csv")
    for name in ("plain", "shuffled"):
        hazecut("stations", f"{name}.csv", "--out", name, "-k", 3, "--pollutants", "PM2.5, O3,no2")
    plain = (tmp_path / "plain/stations.csv").read_text()
    assert plain == (tmp_path / "shuffled/stations.csv").read_text()
    assert plain.startswith("station,mvmtc,cluster,agreement,pm25,no2,o3,lat,lon\n'=s0,")

    rejected = hazecut("stations", "plain.csv", "--out", "none", "-k", 20, check=False)
    assert rejected.returncode and not (tmp_path / "none").exists()


def test_turkey_cluster_sse_is_10_percent_below_vote(hazecut, tmp_path, shared_data):
    path, pollutants = shared_data / "turkey-2019/tr.csv", ["PM10", "SO2", "NO2", "NO", "O3"]
    stdout = hazecut("stations", path, "--out", ".", "--pollutants", ",".join(pollutants)).stdout
    result = pl.read_csv(tmp_path / "stations.csv")
    assert len(result) == 27
    assert "İstanbul" in stdout

    raw = pd.read_csv(path, encoding="cp1254")
    days = raw.pivot_table(pollutants, "Şehir", "Tarih").loc[result["station"].to_list()]
    scaled = (days - days.min()) / (days.max() - days.min())
    scaled = scaled.fillna(scaled.mean()).fillna(0)
    reported = json.loads((tmp_path / "stations.json").read_text())["sse"]
    for label in ("cluster", "mvmtc"):
        errors = scaled - scaled.groupby(result[label].to_numpy()).transform("mean")
        assert reported[label] == pytest.approx((errors**2).sum().sum() / 5, rel=1e-4)
    assert reported["cluster"] < 0.9 * reported["mvmtc"]
