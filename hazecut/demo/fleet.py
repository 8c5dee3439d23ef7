"""Emulate the town's nodes: each is the real agent, reading a sensor on a pseudo-terminal."""

import time
from collections.abc import Callable, Sequence
from contextlib import ExitStack
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Self

from hazecut_core.errors import HazecutError
from hazecut_edge.agent import Agent, wait_for_ready_agents
from hazecut_edge.clock import ClockSample
from hazecut_edge.emulator import Emulator
from hazecut_edge.settings import BrokerAddress, NodeSettings
from hazecut_edge.spool.queue import Spool

INTERVAL_SECONDS = 600

_PACKET_FRACTIONS = (0.25, 0.75)  # Packet times, as fractions of the interval.
_TIMEOUT_SECONDS = 120
_POLL_SECONDS = 0.01
_RESEND_SECONDS = 2
# A spool calls fsync for every reading, which is too slow with all nodes on one disk.
_TMPFS_DIRECTORY = "/dev/shm" if Path("/dev/shm").is_dir() else None


class EmulatedFleet:
    """Nodes that share a simulated clock and are polled from the caller's thread.

    The clock starts at `now` (Unix seconds). `check_hub` raises if the hub has failed.
    """

    def __init__(
        self,
        names: Sequence[str],
        site: str,
        broker: BrokerAddress,
        now: int,
        check_hub: Callable[[], None],
    ) -> None:
        self._now, self._check_hub = float(now), check_hub
        self._sensors, self._spools, self._agents = [], [], []
        with ExitStack() as resources:
            directory = Path(
                resources.enter_context(TemporaryDirectory(prefix="hazecut-", dir=_TMPFS_DIRECTORY))
            )
            for name in names:
                sensor, spool = (
                    resources.enter_context(Emulator({}, period=None)),
                    Spool(directory / name),
                )
                settings = NodeSettings(
                    broker,
                    site,
                    name,
                    directory / name,
                    sensor.port,
                    interval=INTERVAL_SECONDS,
                    warm_up=0,
                )
                self._agents.append(
                    resources.enter_context(Agent(settings, spool, self._sample_clock))
                )
                self._sensors.append(sensor)
                self._spools.append(spool)
            self._resources = resources.pop_all()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        self._resources.close()

    def wait_for_hub(self) -> None:
        """Poll until the hub has responded to every node."""
        self.run_until(
            lambda: all(agent.get_findings()["hub"].state == "ok" for agent in self._agents),
            "the hub to answer its nodes",
        )

    def measure_interval(self, pm25: Sequence[float]) -> None:
        """Advance one interval, in which each sensor measures its value in `pm25` (µg/m³)."""
        start = self._now
        for fraction in _PACKET_FRACTIONS:
            self._now = start + fraction * INTERVAL_SECONDS
            # Packets carry integers. Dithering makes their mean approximate the value.
            self._send_packets([int(value + fraction) for value in pm25])
        self._now = start + INTERVAL_SECONDS
        for agent in self._agents:
            agent.poll_once()

    def run_until(self, condition: Callable[[], object], description: str) -> None:
        """Poll the agents until `condition()` is true. A timeout error quotes `description`."""
        deadline = time.monotonic() + _TIMEOUT_SECONDS
        while not condition():
            self._check_hub()
            if time.monotonic() > deadline:
                raise HazecutError(
                    f"timed out after {_TIMEOUT_SECONDS} s waiting for {description}"
                )
            for agent in wait_for_ready_agents(self._agents, _POLL_SECONDS):
                agent.poll_once()

    def count_readings(self) -> int:
        """Return the number of readings that all nodes have spooled."""
        return sum(spool.newest_seq + 1 for spool in self._spools)

    def _sample_clock(self) -> ClockSample:
        return ClockSample(uptime=self._now, system_time=self._now, is_synchronized=True)

    def _send_packets(self, pm25: Sequence[int]) -> None:
        initial_counts = [agent.sample_count for agent in self._agents]
        send_at = 0.0

        def has_all_samples() -> bool:
            nonlocal send_at
            pending_indices = [
                index
                for index, agent in enumerate(self._agents)
                if agent.sample_count == initial_counts[index]
            ]
            # Resend: after a read timeout an agent reopens its port, which drops a packet.
            if time.monotonic() >= send_at:
                send_at = time.monotonic() + _RESEND_SECONDS
                for index in pending_indices:
                    self._sensors[index].values = {"pm25": pm25[index]}
                    self._sensors[index].send_packet()
            return not pending_indices

        self.run_until(has_all_samples, "sensor packets")
