"""A wrong clock, the hub's or a device's, loses no reading and misdates none."""

import random
import time
from itertools import pairwise

import polars as pl
import pytest

from hazecut_core.model.columns import to_epoch_seconds
from hazecut_core.model.time import DAY, HOUR, format_iso
from hazecut_core.storage.factory import open_store
from hazecut_core.storage.tables import HELD, READING
from hazecut_stream.ingest.held import HoldReason
from hazecut_stream.ingest.local_time import LocalTimeTracker, TimeMatch
from tests.support.hub import ManualClock, read_heartbeat_row, run_processor
from tests.support.servers import wait_until

NOW = 1_767_614_400 + 1800
PRESENT = (TimeMatch.OFFSET, TimeMatch.PACE)


def read_values(store, node):
    rows = store.read(READING, "town", tags={"node": node})
    return rows.select(to_epoch_seconds(), "pm25").rows()


def format_local_time(seconds):
    return format_iso(seconds).removesuffix("Z")


@pytest.mark.parametrize("is_restarted", [False, True])
def test_readings_are_held_while_the_hub_is_behind_and_then_stored(
    settings, store, device, is_restarted
):
    clock = ManualClock(NOW - 2 * HOUR)
    expected = [(NOW - 360 + second, second % 90) for second in range(360)]
    with run_processor(settings, store, clock):
        for node in ("n00", "n01"):
            for seconds, pm25 in expected:
                device.publish_payload(node, {"time": seconds, "pm25": pm25})
            device.request_confirmation(node)
        assert (len(store.read(HELD, "town")), read_values(store, "n00")) == (720, [])
        wait_until(lambda: "120 minutes behind" in read_heartbeat_row(store).get("problem", ""))
        if not is_restarted:
            clock.time = NOW
            wait_until(lambda: store.read(HELD, "town").is_empty())
    clock.time = NOW
    with run_processor(settings, store, clock):
        wait_until(lambda: store.read(HELD, "town").is_empty())
    assert read_values(store, "n00") == read_values(store, "n01") == expected
    assert read_heartbeat_row(store)["problem"] == ""


def test_untimed_reading_is_stamped_after_clock_correction(settings, store, device):
    clock = ManualClock(NOW)
    with run_processor(settings, store, clock):
        device.publish_payload("n01", [{"time": NOW - 600 * step, "pm25": 1} for step in range(20)])
        device.request_confirmation("n01")
        clock.time -= 2 * HOUR
        sent_at = time.monotonic()
        device.publish_payload("n00", {"pm25": 5})
        device.request_confirmation("n00")
        assert store.read(HELD, "town")["reason"].to_list() == [HoldReason.HUB_CLOCK]
        clock.time = NOW + 60
        ((seconds, pm25),) = wait_until(lambda: read_values(store, "n00"))
    assert pm25 == 5
    assert 0 <= NOW + 60 - seconds <= time.monotonic() - sent_at + 2


def test_readings_of_a_fast_device_clock_stay_held(settings, store, device, wait_for_health):
    clock = ManualClock(NOW)
    with run_processor(settings, store, clock):
        device.publish_payload("n01", {"time": NOW, "pm25": 1})
        device.publish_payload("n00", {"time": NOW + HOUR, "pm25": 400})
        device.request_confirmation("n00")
        assert "ahead" in wait_for_health("n00", NOW, lambda node: node.state == "faulty").note
        clock.time += 2 * DAY
        device.request_confirmation("n00")
        device.request_confirmation("n00")
    assert (read_values(store, "n00"), len(store.read(HELD, "town"))) == ([], 1)


def test_a_local_time_backlog_is_held_and_live_local_times_are_stored(
    settings, store, device, wait_for_health
):
    clock = ManualClock(NOW)
    with run_processor(settings, store, clock):
        for minute in range(120):
            local_time = format_local_time(NOW - DAY + 8 * HOUR + 60 * minute)
            device.publish_payload("n00", {"time": local_time, "pm25": 400})
        device.request_confirmation("n00")
        assert read_values(store, "n00") == []
        assert wait_for_health("n00", NOW, lambda node: "120 held" in node.note).state == "faulty"
        for node, skew in {"n00": 8 * HOUR, "n01": 5.75 * HOUR, "n02": -NOW}.items():
            start = clock.time
            for _ in range(3):
                clock.time += 60
                device.publish_payload(
                    node, {"time": format_local_time(clock.time + skew), "pm25": 9}
                )
                device.request_confirmation(node)
            assert read_values(store, node) == [(start + 60 * step, 9) for step in (1, 2, 3)]
        wait_for_health("n02", clock.time, lambda node: (node.state, node.note) == ("ok", ""))
    assert store.read(HELD, "town")["pm25"].to_list() == [400] * 120


def test_held_readings_can_be_exported_and_imported(settings, device, hazecut, tmp_path):
    times = [NOW - DAY + 600 * step for step in range(12)]
    with open_store(settings) as store:
        with run_processor(settings, store, ManualClock(NOW)):
            local_times = [format_local_time(seconds + 8 * HOUR) for seconds in times]
            device.publish_payload("n00", [{"time": text, "pm25": 70} for text in local_times])
            device.request_confirmation("n00")
        hazecut("export", "held", "--out", "held.csv")
        assert pl.read_csv(tmp_path / "held.csv")["time"].to_list() == local_times
        hazecut("import", "held.csv", "--timezone", "Asia/Taipei")
        assert read_values(store, "n00") == [(seconds, 70) for seconds in times]


@pytest.mark.parametrize("seed", range(20))
def test_backlog_is_classified_as_live_at_most_three_times(seed):
    generator, tracker = random.Random(seed), LocalTimeTracker()
    interval, spacing = generator.choice([60, 600, HOUR]), generator.choice([0.001, 1, 10])
    start = NOW - generator.randrange(24) * HOUR
    matches = [tracker.classify_time(start + interval * n, NOW + spacing * n) for n in range(200)]
    assert not any(match in PRESENT for match in matches[3:])
    skew, arrival = generator.uniform(-DAY, DAY), NOW + HOUR
    live = []
    for _ in range(200):
        arrival += interval
        skew += interval * 1e-3  # A drifting clock.
        live.append(tracker.classify_time(arrival + skew + generator.uniform(-1, 1), arrival))
    # One that misses is stored with the next, which keeps pace with it.
    assert all(a in PRESENT or b is TimeMatch.PACE for a, b in pairwise(live))


@pytest.mark.parametrize("envelope", [{}, {"v": 1, "spool": "s", "seq": 1}])
def test_a_clock_that_steps_back_replaces_no_reading(
    settings, store, device, wait_for_health, envelope
):
    original = [{"time": NOW - 60 * step, "pm25": 10, **envelope} for step in (2, 1, 0)]
    with run_processor(settings, store, ManualClock(NOW)):
        device.publish_payload("n00", [*original, original[0] | {"pm25": 98}])
        device.request_confirmation("n00")
    with run_processor(settings, store, ManualClock(NOW)):
        device.publish_payload("n00", original[1] | {"pm25": 99})
        device.publish_payload("n00", original[2] | {"humidity": 50})
        device.request_confirmation("n00")
        assert wait_for_health("n00", NOW, lambda node: "2 held" in node.note).state == "faulty"
    assert store.read(READING, "town").select("pm25", "humidity").rows() == [
        (10, None),
        (10, None),
        (10, 50),
    ]
    held = store.read(HELD, "town").select("stated_time", "pm25")
    assert held.rows() == [(NOW - 120, 98), (NOW - 60, 99)]


def test_a_reset_clock_does_not_start_the_history(settings, store, device):
    with run_processor(settings, store, ManualClock(NOW)):
        for text in (
            "2000-01-01T00:00:00Z",
            format_iso(NOW),
            "2020-01-01T00:00:00Z",
            format_iso(NOW - 90 * DAY),
        ):
            device.publish_payload("n00", {"time": text, "pm25": 7})
            device.request_confirmation("n00")
    assert read_values(store, "n00") == [(NOW - 90 * DAY, 7), (NOW, 7)]
    assert store.read(HELD, "town")["reason"].to_list() == [HoldReason.TOO_OLD] * 2
