"""Background threads pause while an hour closes, for a bounded time."""

from types import SimpleNamespace

import pytest

from hazecut_core.model.time import HOUR
from hazecut_stream import closing_priority
from hazecut_stream.clock import HubClock
from hazecut_stream.worker import Worker
from tests.support.servers import wait_until


@pytest.fixture
def hub(monkeypatch):
    hub = SimpleNamespace(now=2 * HOUR + 59, closed_until=HOUR)
    monkeypatch.setattr(closing_priority, "time", SimpleNamespace(monotonic=lambda: hub.now))
    clock = HubClock(lambda: hub.now, grace_seconds=60)
    hub.priority = closing_priority.ClosingPriority(clock, lambda: hub.closed_until)
    return hub


def test_pause_lasts_from_the_due_time_until_the_hour_is_closed(hub):
    assert not hub.priority.should_pause()
    hub.now += 1
    assert hub.priority.should_pause()
    hub.closed_until += HOUR
    assert not hub.priority.should_pause()


def test_pause_ends_if_the_hour_cannot_close(hub):
    hub.now += 1
    assert hub.priority.should_pause()
    hub.now += 3
    assert not hub.priority.should_pause()


def test_paused_worker_runs_no_step():
    events = []

    class RecordingWorker(Worker):
        def run_step(self):
            events.append("step")
            return False

    def should_pause():
        events.append("check")
        return len(events) < 3

    worker = RecordingWorker("recording", 60)
    worker.should_pause = should_pause
    with worker:
        wait_until(lambda: "step" in events)
    assert events == ["check", "check", "check", "step"]
