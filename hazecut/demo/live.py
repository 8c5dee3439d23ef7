"""Simulate the town's live hours.

The clock advances only after the previous interval's readings are stored, so results do not depend
on the machine's speed.
"""

import itertools
import threading
import time
from dataclasses import dataclass

from hazecut.demo.devices import DEVICE_COUNT, SimulatedDevices
from hazecut.demo.fleet import INTERVAL_SECONDS, EmulatedFleet
from hazecut.demo.history import SITE
from hazecut.demo.screen import Screen
from hazecut_core.analysis.records import Boundary
from hazecut_core.formatting import format_count
from hazecut_core.model.time import DAY, HOUR
from hazecut_core.simulation import Town
from hazecut_core.storage.base import Store
from hazecut_core.storage.queries.heartbeat import read_heartbeat
from hazecut_core.storage.queries.series import read_boundaries, read_frames
from hazecut_core.storage.tables import READING

SECONDS_PER_HOUR = 2.0  # Wall-clock seconds per simulated hour in interactive mode.


@dataclass
class SimulatedClock:
    """A clock that returns `now` (Unix seconds) and advances only by assignment."""

    now: float

    def __call__(self) -> float:
        return self.now


class LiveSimulation:
    """Feed the readings of `town` to `fleet` and `devices`, and display the closed hours."""

    def __init__(
        self,
        town: Town,
        fleet: EmulatedFleet,
        devices: SimulatedDevices,
        store: Store,
        clock: SimulatedClock,
    ) -> None:
        self._fleet, self._store, self._clock = fleet, store, clock
        self._devices = devices
        self._town_start = town.start
        self._hourly_pm25 = (
            town.generate_readings()["pm25"].to_numpy().reshape(-1, len(town.locations))
        )
        self._start = self._shown_until = int(clock.now)

    def run(self, hours: int | None, screen: Screen, stop: threading.Event) -> None:
        """Simulate `hours` at full speed or, if None, at `SECONDS_PER_HOUR`. `stop` ends either."""
        self._fleet.wait_for_hub()
        end = self._start
        for _ in itertools.count() if hours is None else range(hours):
            if stop.is_set():
                break
            for start in range(end, end + HOUR, INTERVAL_SECONDS):
                resume_at = time.monotonic() + SECONDS_PER_HOUR * INTERVAL_SECONDS / HOUR
                self._run_interval(start)
                if hours is None:
                    stop.wait(resume_at - time.monotonic())
                self._show_closed_hours(screen)
            end += HOUR
        self._clock.now = end + INTERVAL_SECONDS  # Beyond `grace_seconds`.
        self._fleet.run_until(
            lambda: self._show_closed_hours(screen) >= end, "the last hour to close"
        )

    def format_summary(self) -> str:
        """Return the counts of hours, readings, frames and boundaries since the start."""
        start, end = self._start, self._shown_until
        boundary_count = len(self._read_detected_boundaries(start, end))
        sent_count = self._fleet.count_readings() + self._devices.reading_count
        return (
            f"{format_count((end - start) // HOUR, 'simulated hour')}: "
            f"{self._count_stored_readings(start):,} of {sent_count:,} "
            "readings stored, "
            f"{format_count(len(read_frames(self._store, SITE, start).time), 'frame')}, "
            f"{format_count(boundary_count, 'boundary', 'boundaries')}."
        )

    def _run_interval(self, start: int) -> None:
        hour_index = (start - self._town_start) // HOUR % len(self._hourly_pm25)
        pm25 = self._hourly_pm25[hour_index].tolist()
        # Some devices are stamped on arrival, so they publish while the clock is in the interval.
        self._clock.now = middle = start + INTERVAL_SECONDS // 2
        device_count = self._devices.publish_readings(pm25[-DEVICE_COUNT:], middle)
        self._wait_until_stored(start, device_count)
        self._clock.now = start + INTERVAL_SECONDS
        self._fleet.measure_interval(node_pm25 := pm25[:-DEVICE_COUNT])
        self._wait_until_stored(start, device_count + len(node_pm25))

    def _wait_until_stored(self, start: int, count: int) -> None:
        self._fleet.run_until(
            lambda: self._count_stored_readings(start) == count, "readings to be stored"
        )

    def _count_stored_readings(self, start: int) -> int:
        return len(self._store.read(READING, SITE, start, fields=["pm25", "wind_speed"]))

    def _read_detected_boundaries(self, after: int, until: int) -> list[Boundary]:
        boundaries = read_boundaries(self._store, SITE, after - DAY)
        return [boundary for boundary in boundaries if after < boundary.detected_at <= until]

    def _show_closed_hours(self, screen: Screen) -> int:
        """Show new boundaries and the latest frame. Return the end of the last hour shown."""
        if self._clock.now > self._shown_until + HOUR:
            heartbeat = read_heartbeat(self._store, SITE)
            if heartbeat and (end := int(heartbeat.closed_until)) > self._shown_until:
                for boundary in self._read_detected_boundaries(self._shown_until, end):
                    screen.show_boundary(boundary)
                frames = read_frames(self._store, SITE, end - HOUR, end)
                screen.show_frame(frames, heartbeat.episode_type)
                self._shown_until = end
        return self._shown_until
