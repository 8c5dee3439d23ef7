"""The scheduler: due times, catch-up and retries."""

import threading
from contextlib import contextmanager
from datetime import datetime
from itertools import pairwise

import pytest

from hazecut_batch import scheduler
from hazecut_batch.scheduler import get_latest_due_time, run_scheduler
from hazecut_core.config.settings import Site
from hazecut_core.errors import HazecutError
from hazecut_core.model.time import DAY, HOUR
from hazecut_core.storage.queries.runs import get_last_run_time, load_types
from tests.support.batch_hub import TOWN
from tests.support.servers import wait_until


class CountingClock:
    def __init__(self, now):
        self.now, self.call_count = now, 0

    def __call__(self):
        self.call_count += 1
        return self.now

    def advance_to(self, now):
        """Set the time to `now`, and block until the scheduler has completed a poll at it."""
        self.now, call_count = now, self.call_count
        wait_until(lambda: self.call_count >= call_count + 2)


@contextmanager
def start_scheduler(hub, clock, **options):
    stop = threading.Event()
    thread = threading.Thread(target=run_scheduler, args=(*hub, clock, stop), kwargs=options)
    thread.start()
    try:
        yield
    finally:
        stop.set()
        thread.join()


@pytest.fixture(autouse=True)
def short_poll_interval(monkeypatch):
    monkeypatch.setattr(scheduler, "_POLL_SECONDS", 0.02)


@pytest.mark.parametrize("day", ["2026-03-27", "2026-10-23"])
def test_one_run_is_due_per_night_across_dst_changes(day):
    site = Site(name="a", centre=(50, 20), timezone="Europe/Warsaw")
    start = int(datetime.fromisoformat(f"{day}T12:00Z").timestamp())
    times = range(start, start + 4 * DAY, 600)
    due_times = [get_latest_due_time(site, 2, now) for now in times]
    assert all(due_time <= now for due_time, now in zip(due_times, times, strict=True))
    assert due_times == sorted(due_times)
    intervals = [later - earlier for earlier, later in pairwise(sorted(set(due_times)))]
    assert len(intervals) == 4
    assert min(intervals) >= 23 * HOUR


def test_missed_run_is_caught_up_and_next_waits_for_local_hour(hub):
    clock, store, up_to_date_sites = CountingClock(TOWN.end), hub[1], set()  # 08:00 in Taipei.
    with start_scheduler(hub, clock, is_up_to_date=up_to_date_sites.__contains__):
        clock.advance_to(TOWN.end)
        assert get_last_run_time(store, "puli") is None
        up_to_date_sites.add("puli")
        clock.advance_to(TOWN.end)
        assert load_types(store, "puli")
    with start_scheduler(hub, clock):
        clock.advance_to(TOWN.end + 19 * HOUR - 1)
        assert get_last_run_time(store, "puli") == TOWN.end
        clock.advance_to(TOWN.end + 19 * HOUR)
        assert get_last_run_time(store, "puli") == TOWN.end + 19 * HOUR


def test_failed_run_is_retried_after_backoff(hub, monkeypatch, caplog):
    attempt_times = []

    def raise_error(settings, sites, now, stop):
        attempt_times.append(now - TOWN.end)
        raise HazecutError("out of memory")

    monkeypatch.setattr(scheduler, "_run_in_subprocess", raise_error)
    with start_scheduler(hub, clock := CountingClock(TOWN.end)):
        for later in (0, 600, 900):
            clock.advance_to(TOWN.end + later)
    assert attempt_times == [0, 900]
    assert "retrying in 900 s: out of memory" in caplog.text
