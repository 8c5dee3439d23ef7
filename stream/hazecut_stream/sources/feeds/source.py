"""The feeds' source: threads that run each feed's tasks, and retry them with backoff."""

import logging
import threading
import time
from collections import defaultdict, deque
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from hazecut_core.config.feeds import FeedKind
from hazecut_core.config.settings import Site
from hazecut_core.errors import HazecutError
from hazecut_core.model.time import Clock
from hazecut_core.storage.base import Store
from hazecut_stream.sources.feeds.client import FeedError, ServiceClient, StoppedError
from hazecut_stream.sources.feeds.open_meteo import WeatherHistoryTask, WeatherTask
from hazecut_stream.sources.feeds.openaq import MonitorTask
from hazecut_stream.sources.feeds.sensor_community import ArchiveTask, LiveTask
from hazecut_stream.sources.feeds.task import FeedContext, FeedTask, LocationWriter
from hazecut_stream.sources.message import AUTO_FORMAT, Message

log = logging.getLogger(__name__)

# Each class has a thread, so that a backfill never delays a live poll.
_TASK_TYPES: dict[FeedKind, tuple[type[FeedTask], ...]] = {
    "sensor.community": (LiveTask, ArchiveTask),
    "openaq": (MonitorTask,),
    "open-meteo": (WeatherTask, WeatherHistoryTask),
}
_MIN_BACKOFF_SECONDS = 2
_POLL_OFFSET_SECONDS = 5  # After a multiple of the interval, so within an hour's grace period.
_TICK_SECONDS = 0.2


@dataclass
class _Schedule:
    task: FeedTask
    due_at: float = 0.0  # Monotonic.
    backoff_seconds: float = 0.0
    problem: str = ""


class FeedSource:
    """A `Source` for all the feeds of `sites`."""

    def __init__(
        self,
        sites: Sequence[Site],
        store: Store,
        data_directory: Path,
        clock: Clock,
        add_locations: LocationWriter,
    ) -> None:
        self._clock, self._stop_event = clock, threading.Event()
        self._messages: deque[Message] = deque()
        self._schedules: defaultdict[type[FeedTask], list[_Schedule]] = defaultdict(list)
        self._threads: list[threading.Thread] = []
        clients: dict[tuple[FeedKind, float], ServiceClient] = {}
        for site in sites:
            for feed in site.feeds:
                context = FeedContext(
                    site, feed, store, data_directory, clock, add_locations, self._write_payloads
                )
                for task_type in _TASK_TYPES[feed.kind]:
                    spacing = task_type.SPACING_SECONDS
                    client = ServiceClient(spacing, self._stop_event)
                    client = clients.setdefault((feed.kind, spacing), client)
                    self._schedules[task_type].append(_Schedule(task_type(context, client)))

    @property
    def problem(self) -> str:
        problems = (item.problem for schedules in self._schedules.values() for item in schedules)
        return "; ".join(list(dict.fromkeys(filter(None, problems)))[:3])

    def connect(self) -> None:
        """Start polling. An unreachable service is a `problem`, and never stops the hub."""
        for task_type, schedules in self._schedules.items():
            thread = threading.Thread(
                target=self._run_schedules, args=(schedules,), name=task_type.__name__, daemon=True
            )
            self._threads.append(thread)
            thread.start()

    def poll(self, timeout: float, *, is_paused: bool) -> list[Message]:
        return [] if is_paused else [self._messages.popleft() for _ in range(len(self._messages))]

    def close(self) -> None:
        """Stop polling, without waiting out a request to a service that hangs."""
        self._stop_event.set()
        deadline = time.monotonic() + 1
        for thread in self._threads:
            thread.join(max(0, deadline - time.monotonic()))

    def _write_payloads(self, site: str, payloads: list[tuple[str, bytes]]) -> None:
        acks = threading.Semaphore(0)
        self._messages.extend(
            Message(site, sensor, AUTO_FORMAT, payload, lambda _: acks.release())
            for sensor, payload in payloads
        )
        for _ in payloads:
            while not acks.acquire(timeout=_TICK_SECONDS):
                if self._stop_event.is_set():
                    raise StoppedError

    def _run_schedules(self, schedules: list[_Schedule]) -> None:
        while not self._stop_event.is_set():
            schedule = min(schedules, key=lambda item: item.due_at)
            if not self._stop_event.wait(schedule.due_at - time.monotonic()):
                self._run_task(schedule)

    def _run_task(self, schedule: _Schedule) -> None:
        task, interval = schedule.task, schedule.task.INTERVAL_SECONDS
        label = f"the {task.feed.kind} feed of {task.site.name}"
        try:
            task.poll_service(self._clock())
        except Exception as error:
            if self._stop_event.is_set():
                return
            is_expected = isinstance(error, HazecutError | OSError)
            problem = f"{label} fails: {error if is_expected else type(error).__name__}"
            if problem != schedule.problem:
                log.warning("%s; trying again", problem, exc_info=not is_expected)
            backoff = min(max(2 * schedule.backoff_seconds, _MIN_BACKOFF_SECONDS), interval)
            schedule.problem, schedule.backoff_seconds = problem, backoff
            delay = max(backoff, error.retry_after if isinstance(error, FeedError) else 0)
        else:
            if schedule.problem:
                log.info("%s has recovered", label)
            schedule.problem, schedule.backoff_seconds = "", 0
            delay = interval - (self._clock() - _POLL_OFFSET_SECONDS) % interval
        schedule.due_at = time.monotonic() + delay
