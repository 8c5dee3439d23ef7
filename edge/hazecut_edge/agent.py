"""The node's single-threaded, non-blocking event loop: sensor to spool to uplink."""

import select
import time
from collections import deque
from collections.abc import Callable, Sequence
from typing import NamedTuple, Self

from hazecut_core.model import wire
from hazecut_edge import VERSION, host
from hazecut_edge.clock import ClockSample
from hazecut_edge.findings import Finding
from hazecut_edge.sensor.driver import Sensor
from hazecut_edge.sensor.sampling import Averager, IntervalMean
from hazecut_edge.settings import NodeSettings
from hazecut_edge.spool.queue import Spool
from hazecut_edge.uplink.client import Uplink
from hazecut_edge.uplink.delivery import HUB_TIMEOUT

MAX_POLL_SECONDS = 0.5
CONNECTING_POLL_SECONDS = 0.02
MEASURE_SECONDS = 30  # Per interval, with `sleep` on.
MAX_UNWRITTEN_MEANS = 1440

_CLOCK_FINDINGS = {
    "unset": Finding("waiting", "no time from NTP or the hub yet; readings stay in the spool"),
    "ntp": Finding("ok", "the time is from NTP"),
    "hub": Finding("ok", "the time is from the hub"),
}
_SPOOL_WRITABLE = Finding("ok", "the spool is writable")
_CLOCK_AHEAD = Finding(
    "fault", "readings dated ahead of the hub's clock are deferred; check both clocks"
)


class PollRequest(NamedTuple):
    """The descriptors that an agent waits on, and its `time.monotonic()` deadline."""

    read_descriptors: list[int]
    write_descriptors: list[int]
    deadline: float


class Agent:
    """Timestamps come from `read_clock`; timeouts always use `time.monotonic()`."""

    def __init__(
        self,
        settings: NodeSettings,
        spool: Spool,
        read_clock: Callable[[], ClockSample] = host.read_clock,
    ) -> None:
        self.poll_request = PollRequest([], [], 0.0)
        self.sample_count = 0
        self._settings = settings
        self._spool = spool
        self._read_clock = read_clock
        self._sensor = Sensor(settings.port, settings.model, settings.warm_up)
        self._uplink = Uplink(settings, spool)
        self._clock = spool.restore_clock()
        clock_sample = read_clock()
        self._clock.sync_to_system_time(clock_sample)
        self._averager = Averager(settings.interval, clock_sample.uptime, self._clock.offset)
        self._unwritten: deque[IntervalMean] = deque(maxlen=MAX_UNWRITTEN_MEANS)
        self._dropped_count = 0
        self._spool_finding = _SPOOL_WRITABLE

    def poll_once(self) -> None:
        """Run one iteration without blocking, and update `poll_request`."""
        now, clock_sample = time.monotonic(), self._read_clock()
        self._clock.sync_to_system_time(clock_sample)
        for hub_time in self._uplink.receive_confirmations(now):
            self._clock.sync_to_hub_time(hub_time.time, clock_sample.uptime, hub_time.round_trip)
        if mean := self._averager.close_interval(clock_sample.uptime, self._clock.offset):
            self._dropped_count += len(self._unwritten) == MAX_UNWRITTEN_MEANS
            self._unwritten.append(mean)
        for values in self._sensor.read(now, self._should_sensor_be_awake(clock_sample.uptime)):
            self._averager.add_sample(values, clock_sample.uptime)
            self.sample_count += 1
        self._write_means(clock_sample)
        self._uplink.send_messages(now, self._build_status())
        self.poll_request = self._build_poll_request(now, clock_sample.uptime)

    def get_findings(self) -> dict[str, Finding]:
        """Return each component's state, in the order of a reading's path."""
        delivery, clock_finding = self._uplink.delivery, _CLOCK_FINDINGS[self._clock.source]
        return {
            "sensor": self._sensor.finding,
            "spool": self._spool_finding,
            "broker": self._uplink.finding,
            "hub": delivery.finding,
            "clock": _CLOCK_AHEAD if delivery.has_deferred_readings else clock_finding,
        }

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        self._uplink.close()
        self._sensor.close()

    def _build_poll_request(self, now: float, uptime: float) -> PollRequest:
        connection = self._uplink.connection
        descriptor = connection.fileno() if connection else None
        poll_seconds = (
            CONNECTING_POLL_SECONDS if connection and descriptor is None else MAX_POLL_SECONDS
        )
        has_output = connection is not None and connection.has_pending_output
        return PollRequest(
            [each for each in (descriptor, self._sensor.fileno()) if each is not None],
            [descriptor] if descriptor is not None and has_output else [],
            now + min(poll_seconds, self._averager.interval_end - uptime),
        )

    def _should_sensor_be_awake(self, uptime: float) -> bool:
        interval, warm_up = self._settings.interval, self._settings.warm_up
        awake_seconds = warm_up + min(MEASURE_SECONDS, (interval - warm_up) / 2)
        return not self._settings.sleep or self._averager.interval_end - uptime <= awake_seconds

    def _write_means(self, clock_sample: ClockSample) -> None:
        try:
            self._spool.assign_timestamps(self._clock)
            while self._unwritten:
                mean = self._unwritten[0]
                system_time = clock_sample.system_time - clock_sample.uptime + mean.start
                self._spool.add_mean(mean, self._clock, system_time)
                self._unwritten.popleft()
            self._spool_finding = _SPOOL_WRITABLE
        except OSError as error:
            self._spool_finding = Finding(
                "fault",
                f"cannot write to {self._settings.data} ({error.strerror}); "
                "free some space or replace the card",
            )

    def _build_status(self) -> wire.Status:
        # Omit HUB_TIMEOUT: it is out of date whenever the hub receives this status.
        findings = self.get_findings().values()
        faults = [each.text for each in findings if each.state == "fault" and each != HUB_TIMEOUT]
        return {
            "v": wire.VERSION,
            "online": True,
            "version": VERSION,
            "interval": self._settings.interval,
            "clock": self._clock.source,
            "sensor_errors": self._sensor.error_count,
            "evicted": self._spool.evicted_count + self._dropped_count,
            "damaged": self._spool.damaged_count,
            "problem": faults[0] if faults else "",
        }


def wait_for_ready_agents(
    agents: Sequence[Agent], timeout_seconds: float = MAX_POLL_SECONDS
) -> list[Agent]:
    """Block for up to `timeout_seconds`; return the `agents` that have input or are due."""
    requests = [agent.poll_request for agent in agents]
    readable, writable, _ = select.select(
        [each for request in requests for each in request.read_descriptors],
        [each for request in requests for each in request.write_descriptors],
        [],
        max(
            0,
            min(timeout_seconds, min(request.deadline for request in requests) - time.monotonic()),
        ),
    )
    ready, now = {*readable, *writable}, time.monotonic()
    return [
        agent
        for agent, request in zip(agents, requests, strict=True)
        if now >= request.deadline or ready.intersection(request.read_descriptors)
    ]
