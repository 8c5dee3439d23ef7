"""Events, associations, local share and dust, in files and in the nightly run."""

import numpy as np
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from polars.testing import assert_frame_equal

import hazecut
from bench.fronts import build_readings, compute_angle, compute_delays
from hazecut_batch.explanation import stored_history
from hazecut_batch.explanation.associations import compute_associations
from hazecut_batch.explanation.conditions import (
    find_country,
    list_calendar_conditions,
    list_weather_conditions,
)
from hazecut_batch.explanation.events import find_events
from hazecut_batch.nightly.runner import run_batch
from hazecut_core.analysis.episodes.segmentation import split_episodes
from hazecut_core.model.columns import to_datetime, to_epoch_seconds
from hazecut_core.model.explanation import PM25_SCALE
from hazecut_core.model.time import DAY, HOUR
from hazecut_core.storage.queries.current_episode import read_current_episode
from hazecut_core.storage.queries.runs import TYPED_HOUR, load_explanation, read_events
from hazecut_core.storage.queries.weather import update_weather
from hazecut_core.storage.tables import READING
from tests.support.batch_hub import TOWN, store_analysis, write_settings

START, HOUR_COUNT, INTERVAL = TOWN.start, 10 * 24, 600
END = START + HOUR_COUNT * HOUR
SMOG_HOURS, DUST_HOURS, LAST_RISE_HOUR = (48, 96), (160, 172), 232


def simulate_readings():
    """A smog from the west that clears in a north wind, dust, and a rise still in progress.

    Sensor n03 always reads 40% higher.
    """
    random = np.random.default_rng(0)
    offsets = TOWN.area.compute_offsets_km(
        *zip(*((each.lat, each.lon) for each in TOWN.locations), strict=True)
    )
    hours = np.arange(0, HOUR_COUNT, INTERVAL / HOUR)[:, None] + np.zeros(len(offsets))
    west, north = (hours - compute_delays(offsets, direction, 10) for direction in (270, 0))
    is_dust = (hours >= DUST_HOURS[0]) & (hours < DUST_HOURS[1])
    is_smog = (west >= SMOG_HOURS[0]) & (north < SMOG_HOURS[1])
    pm25 = np.select([is_smog, is_dust, north >= LAST_RISE_HOUR], [120, 60, 90], 8.0)
    pm25 *= random.lognormal(0, 0.05, pm25.shape) * np.where(np.arange(len(offsets)) == 3, 1.4, 1)
    return build_readings(TOWN.locations, pm25, INTERVAL).with_columns(
        pm10=(pm25 * np.where(is_dust, 6, 1.3)).ravel().round(1),
        wind_speed=np.where((hours > 93) & (hours < 110), 6.0, 0.8).ravel(),
        wind_direction=0.0,
    )


@pytest.fixture(scope="module")
def readings():
    return simulate_readings()


@pytest.fixture(scope="module")
def result(readings, tmp_path_factory):
    config = write_settings(tmp_path_factory.mktemp("site")).path
    return hazecut.analyze(readings, config=config, model="none")


def test_events_are_ranked_and_narrated(result):
    smog, last, dust = result.explanation.events.to_dicts()
    assert [each["event"] for each in (smog, dust, last)] == [1, 2, 3]
    assert (smog["start"], smog["end"]) == pytest.approx(
        [START + hour * HOUR for hour in SMOG_HOURS], abs=HOUR
    )
    assert smog["excess"] == pytest.approx((123 - 36) * 48, rel=0.05)
    assert compute_angle(smog["from_direction"], 270) < 10
    assert smog["speed_kmh"] == pytest.approx(10, rel=0.2)
    assert smog["local_share"] < 0.1
    for phrase in ("began on 3 January 2026", "from the west", "wind rose to", "from the north."):
        assert phrase in smog["description"]
    assert [each["coarse_dust"] for each in (smog, dust, last)] == [False, True, False]
    assert dust["from_direction"] is None
    assert "had not cleared" in last["description"]
    assert result.hot_spots["sensor"].to_list() == ["n03"]


def test_files_have_phases_events_and_associations(result, tmp_path):
    hazecut.save(result, tmp_path)
    episodes = pl.read_csv(tmp_path / "episodes.csv")
    assert episodes["phase"][[0, 1, -1]].to_list() == ["clean", "transport", "transport"]
    assert episodes["provisional"].arg_true().to_list() == [len(episodes) - 1]
    assert episodes.filter(phase="accumulation")["coarse_dust"].to_list() == [True]
    events = pl.read_csv(tmp_path / "events.csv")
    assert set(events["start"]) <= set(episodes["start"])
    assert set(events["event"]) == set(episodes["event"].drop_nulls())
    associations = pl.read_csv(tmp_path / "associations.csv")
    assert associations.filter(group="phase=clean", condition="wind_speed<1").height == 1


def test_nightly_run_equals_analyze_and_reads_only_revised_episodes(
    store, tmp_path, readings, result, monkeypatch
):
    hub_settings = write_settings(tmp_path)
    site = hub_settings.sites[0]
    assert read_events(store, "puli").is_empty()
    assert read_current_episode(store, site, TOWN.locations, END) is None
    store.write(READING, "puli", readings.rename({"sensor": "node"}))
    update_weather(store, "puli", START, END)
    store_analysis(store, site, END, readings)
    run_batch(hub_settings, store, END)
    stored, expected = load_explanation(store, "puli"), result.explanation
    for name in ("episodes", "events", "hot_spots"):
        assert_frame_equal(getattr(stored, name), getattr(expected, name))
    assert_frame_equal(stored.associations, expected.associations, check_row_order=False)
    assert read_events(store, "puli", START + 5 * DAY, START + 8 * DAY)["event"].to_list() == [2]

    current = read_current_episode(store, site, TOWN.locations, END + 600)
    assert current.phase == "transport"
    assert current.transport.from_direction == expected.episodes["from_direction"][-1]
    assert read_current_episode(store, site, TOWN.locations, END + DAY) is None

    measured, read_transport = [], stored_history.read_transport
    monkeypatch.setattr(
        stored_history,
        "read_transport",
        lambda *arguments: measured.append(arguments[-1].start) or read_transport(*arguments),
    )
    factor = pl.when(to_epoch_seconds() == END - HOUR).then(1.1).otherwise(1)
    store_analysis(store, site, END, readings.with_columns(pl.col("pm25") * factor))
    run_batch(hub_settings, store, END)
    assert measured == [current.start]


def test_typed_hours_have_their_phase(hub):
    run = run_batch(*hub, TOWN.end + DAY)["puli"]
    hours = hub[1].read(TYPED_HOUR, "puli")
    expected = run.explanation.episodes["phase"].to_numpy().repeat(run.typing.episodes["hours"])
    assert hours["phase"].to_list() == expected.tolist()
    assert any("most often followed by type" in each.description for each in run.typing.types)


def find_event_hours(mean, is_present=None):
    """Cut `mean` into three-hour episodes, and return each event's first and last hour."""
    time = np.arange(len(mean)) * HOUR
    if is_present is not None:
        time, mean = time[is_present], mean[is_present]
    episodes = split_episodes(time, mean, mean, time[::3])
    return [
        (episodes[event[0]].start // HOUR, episodes[event[-1]].end // HOUR)
        for event in find_events(time, mean, episodes, PM25_SCALE)
    ]


def test_event_spans_short_dips_and_gaps_but_needs_unhealthy_air():
    mean = np.full(900, 8.0)
    mean[90:240], mean[150:156], mean[450:540], mean[720:726] = 150, 20, 30, 70
    is_present = ~np.isin(np.arange(900), range(180, 186))
    assert find_event_hours(mean, is_present) == [(90, 240), (720, 726)]


def test_day_of_clean_air_separates_an_event_from_earlier_haze():
    mean = np.full(300, 0.5)
    mean[90:120], mean[120:150], mean[150:159] = 19, 8, 60
    assert find_event_hours(mean) == [(150, 159)]


def test_polluted_season_is_split_into_events_of_at_most_14_days():
    mean = np.full(4000, 8.0)
    mean[1000:3000] = 150 * 1.7 ** np.sin(np.arange(2000) / 30)
    lengths = [end - start for start, end in find_event_hours(mean)]
    assert len(lengths) >= 6
    assert max(lengths) <= 14 * 24


@settings(max_examples=25)
@given(st.integers(0, 999), st.integers(1, 600))
def test_events_are_ordered_disjoint_and_unhealthy(seed, hour_count):
    random = np.random.default_rng(seed)
    mean = 30 * np.exp(np.sin(random.normal(0, 0.15, hour_count).cumsum()) * 2)
    events = find_event_hours(mean, np.append(True, random.random(hour_count - 1) > 0.05))
    assert list(edges := np.ravel(events)) == sorted(edges)
    assert all(mean[start:end].max() > 36 for start, end in events)


def find_associations(seed, *, wind_effect=0.0, night_effect=0.0, day_count=240):
    """Test five groups of 6-hour episodes. Air and weather persist for days; nights are calm."""
    random, hour_count = np.random.default_rng(seed), day_count * 24
    noise = random.normal(size=(5, hour_count + 71))
    air, wind, direction, humidity, rain = (
        np.convolve(row, np.ones(72) / 8, "valid") for row in noise
    )
    is_night = np.arange(hour_count) % 24 < 6
    score = (air + wind_effect * wind + night_effect * is_night)[::6]
    labels = np.digitize(score, np.quantile(score, [0.3, 0.6, 0.85, 0.97]))
    hours = pl.DataFrame(
        {
            "time": START + np.arange(hour_count) * HOUR,
            "episode": np.arange(hour_count) // 6,
            "wind_speed": 2 * np.exp(0.5 * wind - is_night),
            "wind_direction": direction * 120 % 360,
            "humidity": 60 + 20 * humidity,
            "precipitation": (rain - 1.7).clip(0),
        }
    ).with_columns(to_datetime(), local_time=to_datetime())
    conditions = list_weather_conditions() + list_calendar_conditions("TW", range(2026, 2027))
    groups = {f"type={label}": labels == label for label in range(5)}
    return compute_associations(hours, groups, conditions)


def test_real_association_is_significant_and_worded():
    rows = find_associations(0, wind_effect=-2)
    row = rows.filter(group="type=0", condition="wind_speed>=3").row(0, named=True)
    assert 1 < row["lift_low"] < row["lift"] < row["lift_high"]
    assert row["description"] == "more common in wind of 3 m/s or more"
    assert (rows["description"].is_not_null() == rows["significant"]).all()
    assert "holiday=true" in rows["condition"]


@pytest.mark.parametrize("day_count", [20, 240])
def test_unrelated_autocorrelated_weather_is_not_significant(day_count):
    rows = pl.concat(find_associations(seed, day_count=day_count) for seed in range(10))
    assert len(rows) > 800
    assert rows["significant"].mean() <= 0.005


def test_shared_daily_cycle_is_attributed_to_the_hour_and_not_to_the_wind():
    rows = find_associations(0, night_effect=3).filter(group="type=3")
    assert rows.filter(condition="wind_speed<1")["lift_low"].item() > 1
    assert rows.filter(condition="hour=00-06")["significant"].item()
    assert not rows.filter(pl.col("condition").str.starts_with("wind"))["significant"].any()


def test_country_of_holidays_comes_from_the_time_zone():
    zones = ("Asia/Taipei", "Europe/Warsaw", "UTC")
    assert [find_country(zone) for zone in zones] == ["TW", "PL", None]
