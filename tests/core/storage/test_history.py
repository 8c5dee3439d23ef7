"""Derived history survives deleted readings, isolated frames and reopened hours."""

import random
import threading
from contextlib import closing

import polars as pl
import pytest

from hazecut_core.model.columns import to_datetime, to_epoch_seconds
from hazecut_core.model.time import DAY, HOUR
from hazecut_core.simulation import Town
from hazecut_core.storage.queries.series import find_history_start
from hazecut_core.storage.sqlite import SqliteStore
from hazecut_core.storage.tables import READING, SENSOR_HOUR, TOWN_HOUR
from hazecut_stream.rebuild import update_derived_data
from hazecut_stream.state import ALL_TIME, HubState
from hazecut_stream.windowing.revision import add_readings
from hazecut_stream.windowing.site_windows import SiteWindows
from tests.support.hub import ManualClock, assert_derived_from, write_settings

TOWN = Town(seed=3, hours=96, sensors=8)
READINGS = TOWN.generate_readings(1200).select("time", "sensor", "pm25")
START = int(READINGS["time"].min().timestamp())
END = START + 96 * HOUR
CLOCK = ManualClock(END + DAY)
YEAR_2000 = 946_684_800


@pytest.fixture
def settings(tmp_path):
    return write_settings(tmp_path, TOWN.locations)


@pytest.fixture
def state(settings):
    with closing(HubState(settings.hub.data)) as state:
        yield state


def import_rows(settings, store, state, rows):
    add_readings(store, state, "town", rows)
    update_derived_data(settings, store, settings.sites[0], CLOCK)


def test_rebuild_and_new_settings_keep_hours_whose_readings_were_deleted(settings, store, state):
    import_rows(settings, store, state, READINGS)
    store.delete_rows(READING, "town", end=START + 60 * HOUR + 1500)  # Part of an hour remains.
    store.delete_rows(READING, "town", tags={"node": TOWN.locations[0].sensor})
    update_derived_data(settings, store, settings.sites[0], CLOCK, from_scratch=True)
    assert len(assert_derived_from(READINGS, settings, store).frames.time) == 96

    settings = write_settings(settings.path.parent, TOWN.locations[1:], site_lines="cells = 4")
    update_derived_data(settings, store, settings.sites[0], CLOCK)
    assert assert_derived_from(READINGS, settings, store).frames.pm25.shape == (96, 4, 4)


def test_late_reading_fills_a_gap_but_does_not_replace_a_fuller_mean(settings, store, state):
    is_gap = (pl.col("sensor") == TOWN.locations[0].sensor) & (to_epoch_seconds() < START + HOUR)
    import_rows(settings, store, state, READINGS.filter(~is_gap))
    store.delete_rows(READING, "town")
    late_row = READINGS.tail(1).with_columns(pl.col("time").dt.offset_by("1s"), pm25=0.0)
    import_rows(settings, store, state, pl.concat([READINGS.filter(is_gap), late_row]))
    assert_derived_from(READINGS, settings, store)
    assert len(store.read(READING, "town")) == len(READINGS.filter(is_gap)) + 1 > 1


@pytest.mark.parametrize("seed", range(3))
def test_any_deletions_and_repeated_imports_leave_results_unchanged(settings, state, seed):
    generator = random.Random(seed)
    with SqliteStore(settings.hub.data / "store.sqlite") as store:
        import_rows(settings, store, state, READINGS)
        for _ in range(3):
            tags = generator.choice([None, {"node": generator.choice(TOWN.locations).sensor}])
            store.delete_rows(
                READING, "town", *sorted(generator.sample(range(START, END), 2)), tags=tags
            )
            import_rows(settings, store, state, READINGS.sample(fraction=0.2, seed=seed))
        assert len(store.read(READING, "town")) < len(READINGS)
        assert_derived_from(READINGS, settings, store)


def test_history_starts_after_isolated_frames(settings, store, state):
    isolated_times = [YEAR_2000, YEAR_2000 + HOUR, YEAR_2000 + 900 * DAY]
    isolated_rows = (
        READINGS.head(3).with_columns(time=pl.Series(isolated_times)).with_columns(to_datetime())
    )
    assert find_history_start(store, "town") is None
    import_rows(settings, store, state, pl.concat([isolated_rows, READINGS]))
    assert store.get_first_time(TOWN_HOUR, "town") == YEAR_2000
    assert find_history_start(store, "town") == START
    assert find_history_start(store, "town", END - HOUR) == END - HOUR


@pytest.mark.parametrize("hours", [range(24), [0, 29 * 24, 45 * 24]])
def test_short_campaign_or_sparse_start_is_history(store, hours):
    times = [START - 400 * DAY + hour * HOUR for hour in hours]
    rows = pl.DataFrame({"time": [*times, START], "sensors": 1}).with_columns(to_datetime())
    store.write(TOWN_HOUR, "town", rows)
    assert find_history_start(store, "town") == times[0]


@pytest.mark.parametrize("reopened_hour", [48, 61])
def test_reopened_hours_close_again_with_the_same_results(settings, store, state, reopened_hour):
    until = START + reopened_hour * HOUR
    import_rows(settings, store, state, READINGS.filter(to_epoch_seconds() < until + 1500))
    windows = SiteWindows(settings.sites[0], TOWN.locations, store, state, END + DAY)
    windows.skip_to(END + 400 * DAY)
    assert windows.try_reopen(until)
    assert_derived_from(READINGS.filter(to_epoch_seconds() < until), settings, store)
    assert (state.get_progress("town").closed_until, state.list_dirty_ranges("town")) == (until, [])

    store.write(READING, "town", READINGS.rename({"sensor": "node"}))
    for due in range(until + HOUR, END + HOUR, HOUR):
        assert windows.close_hour(due, lambda analysis: None)
    windows.try_save()
    assert_derived_from(READINGS, settings, store)


def test_reopening_cancels_a_running_replay_and_keeps_irreproducible_hours(settings, store, state):
    import_rows(settings, store, state, READINGS)
    store.delete_rows(READING, "town")
    sensor_hours = store.read(SENSOR_HOUR, "town")
    windows = SiteWindows(settings.sites[0], TOWN.locations, store, state, END + DAY)
    state.mark_dirty([("town", *ALL_TIME)])
    reopen_results = []

    class ReopenDuringReplay(threading.Event):
        def is_set(self):
            reopen_results.append(windows.try_reopen(START + DAY))
            return False

    windows.replay_dirty_ranges(ReopenDuringReplay())
    assert reopen_results == [False]
    assert windows.try_reopen(START + DAY)
    assert len(state.list_dirty_ranges("town")) == 1
    assert store.read(SENSOR_HOUR, "town").equals(sensor_hours)
