"""The fault run: real agents, Mosquitto, processor and InfluxDB, killed and disconnected at random.

`make faults` runs the long version.
"""

import random
import sys
import time
from collections import Counter
from contextlib import ExitStack

import polars as pl
from polars.testing import assert_frame_equal

from hazecut_core.model.columns import to_datetime, to_epoch_seconds
from hazecut_core.model.time import HOUR, truncate_to_hour
from hazecut_core.simulation import Town
from hazecut_core.storage.influx import InfluxStore
from hazecut_core.storage.tables import UNPLACED
from hazecut_edge.emulator import Emulator
from hazecut_edge.spool.queue import Spool
from hazecut_stream.state import HubState
from tests.support.hub import (
    assert_derived_from,
    assert_same_as_analyze,
    read_stored_readings,
    wait_until_settled,
    write_settings,
)
from tests.support.programs import require_program
from tests.support.servers import Influx, Mosquitto, Process, wait_until
from tests.support.tcp_proxy import TcpProxy

HOURS = 240


class Node(Process):
    """A real agent on a pseudo-terminal. Each start finds more history in its spool."""

    def __init__(self, directory, name, sensor, broker_port, history):
        self.name, self.data_directory, self.history = name, directory / name, history
        options = ["--port", sensor.port, "--broker", f"mqtt://127.0.0.1:{broker_port}"]
        options += ["--site", "town", "--node", name, "--data", self.data_directory]
        command = [sys.executable, "-m", "hazecut_edge", *options, "--interval", 1, "--warm-up", 0]
        super().__init__(command, directory / f"{name}.log")

    def start(self, chunk_count=1):
        for chunk in self.history[:chunk_count]:
            Spool(self.data_directory).add_timed_readings(
                (seconds, {"pm25": pm25}) for seconds, pm25 in chunk.rows()
            )
        del self.history[:chunk_count]
        return super().start()

    def list_spooled(self):
        return list(Spool(self.data_directory).iter_readings())


def inject_faults(components, fault_count, generator):
    """Kill and restart `components` at random, several at a time, for `fault_count` kills."""
    fault_counts = Counter()
    while fault_counts.total() < fault_count:
        kind = generator.choice(list(components))
        component = generator.choice(components[kind])
        if component.running:
            is_graceful = hasattr(component, "stop") and generator.random() < 0.2
            # A graceful stop may block on a disconnected server, so SIGKILL follows.
            if is_graceful:
                component.process.terminate()
                time.sleep(0.3)
            component.kill()
            fault_counts[kind] += 1
        time.sleep(generator.uniform(0, 1.5))
        for component in (component for group in components.values() for component in group):
            if generator.random() < 0.5 and not component.running:
                component.start()
    return fault_counts


def test_every_spooled_reading_is_stored_once(tmp_path, request, hazecut):
    require_program("mosquitto"), require_program("influxd")
    fault_count, seed = request.config.getoption("faults"), request.config.getoption("fault_seed")
    generator = random.Random(seed)
    town = Town(seed, HOURS, sensors=4, start=truncate_to_hour(time.time()) - (HOURS + 1) * HOUR)
    history = town.generate_readings(300).select("sensor", to_epoch_seconds(), "pm25")

    with ExitStack() as stack:
        queue_limits = "max_queued_messages 3", "max_inflight_messages 2"
        broker = stack.enter_context(Mosquitto(tmp_path / "mosquitto", *queue_limits))
        influx = stack.enter_context(Influx(tmp_path / "influx"))
        proxies = [
            stack.enter_context(TcpProxy(port)) for port in [influx.port, *[broker.port] * 5]
        ]
        settings = write_settings(
            tmp_path,
            town.locations,
            store=f"http://127.0.0.1:{proxies[0].port}/air",
            broker=f"mqtt://127.0.0.1:{proxies[1].port}",
        )
        command = [sys.executable, "-m", "hazecut", "stream", "--config", settings.path]
        processor = stack.enter_context(Process(command, tmp_path / "stream.log"))
        wait_until(lambda: "receiving" in processor.log.read_text())
        nodes, sensors = [], []
        for location, proxy in zip(town.locations, proxies[2:], strict=True):
            sensor_history = history.filter(sensor=location.sensor).drop("sensor")
            chunks = list(
                sensor_history.iter_slices(len(sensor_history) // (2 + fault_count // 20) + 1)
            )
            generator.shuffle(chunks)
            sensors.append(stack.enter_context(Emulator({"pm25": 12}, period=0.2)))
            node = Node(tmp_path, location.sensor, sensors[-1], proxy.port, chunks)
            nodes.append(stack.enter_context(node))

        wait_until(lambda: all("time is from" in node.log.read_text() for node in nodes))
        components = {"agent": nodes, "link": proxies}
        components |= {"broker": [broker], "processor": [processor], "store": [influx]}
        print("faults injected:", dict(inject_faults(components, fault_count, generator)))
        for component in [*proxies, broker, influx, processor]:
            if not component.running:
                component.start()

        # The sensors are unplugged, so that the spools stop growing.
        for node in nodes:
            node.kill()
            node.command[node.command.index("--port") + 1] = str(tmp_path / "unplugged")
            node.start(chunk_count=len(node.history))
            node.kill()
        spooled_count = sum(len(node.list_spooled()) for node in nodes)
        for node in nodes:
            node.start()
        store = stack.enter_context(InfluxStore(f"{influx.address}/air"))

        def has_stored_all():
            return (
                len(read_stored_readings(store)) + len(store.read(UNPLACED, "town"))
                >= spooled_count
            )

        wait_until(has_stored_all, timeout=180, poll_interval=0.5)
        wait_until_settled(settings, town.end)
        processor.stop()

        spooled = [(node.name, reading) for node in nodes for reading in node.list_spooled()]
        timed = [
            (reading.time, name, reading.values["pm25"])
            for name, reading in spooled
            if reading.has_trusted_time
        ]
        assert len(store.read(UNPLACED, "town")) == len(spooled) - len(timed)
        expected = pl.DataFrame(timed, ["time", "sensor", "pm25"], orient="row")
        expected = expected.with_columns(to_datetime()).sort("time", "sensor")
        print(f"{len(spooled)} readings spooled, {len(spooled) - len(timed)} never given a time")
        assert len(expected) > len(history)
        assert_frame_equal(read_stored_readings(store).select(expected.columns), expected)
        closed_until = HubState(settings.hub.data).get_progress("town").closed_until
        closed = expected.filter(to_epoch_seconds() < closed_until)
        assert_derived_from(closed, settings, store)
        assert_same_as_analyze(closed, settings, store, hazecut)
    assert all("Traceback" not in component.log.read_text() for component in [processor, *nodes])
