"""A hub's memory over a simulated year, closed live, hour by hour.

32 nodes send a reading an hour through Mosquitto to the processor and SQLite. The clock advances as
soon as each hour is stored. Once a month a reading comes a day late.
"""

import logging
import multiprocessing
import tempfile
from contextlib import closing
from pathlib import Path

from bench.timing import print_table, read_memory_kib
from hazecut.cli.service import init_service
from hazecut.hub import create_processor
from hazecut_core.config.loading import load_settings
from hazecut_core.model.columns import to_epoch_seconds
from hazecut_core.model.time import DAY, HOUR
from hazecut_core.simulation import Town
from hazecut_core.storage.factory import open_store
from hazecut_stream.state import HubState
from tests.support.hub import Device, write_settings
from tests.support.servers import Mosquitto, wait_until

DAYS = (1, 30, 91, 182, 273, 365)


def run_processor(path, now, stop):
    init_service()
    logging.disable(logging.INFO)
    settings = load_settings(path)
    with open_store(settings) as store:
        create_processor(settings, store, clock=lambda: now.value).run(stop)


def measure_memory_by_day():
    town, spawn = Town(hours=DAYS[-1] * 24, faults=10), multiprocessing.get_context("spawn")
    hours = (
        town.generate_readings(HOUR)
        .select(to_epoch_seconds(), "sensor", "pm25")
        .partition_by("time")
    )
    now, stop = spawn.Value("d", town.start), spawn.Event()
    with (
        tempfile.TemporaryDirectory() as directory,
        Mosquitto(Path(directory), "set_tcp_nodelay true", "max_inflight_messages 5000") as broker,
        Device(broker.port) as device,
    ):
        settings = write_settings(
            Path(directory), town.locations, broker=broker.url, grace_seconds=0
        )
        hub = spawn.Process(target=run_processor, args=(settings.path, now, stop))
        hub.start()
        device.request_confirmation("first")
        with closing(HubState(settings.hub.data)) as state:
            for number, rows in enumerate(hours, 1):
                for time, sensor, pm25 in rows.rows():
                    device.publish_payload(sensor, {"time": time, "pm25": pm25})
                if number % (30 * 24) == 0:
                    device.publish_payload(sensor, {"time": time - DAY + 1, "pm25": pm25})
                device.request_confirmation(sensor)
                device.received_messages.clear()
                now.value = time + HOUR
                wait_until(
                    lambda: state.get_progress("town").closed_until == now.value,
                    poll_interval=0.002,
                )
                if number / 24 in DAYS:
                    yield number // 24, f"{read_memory_kib(hub.pid, 'VmRSS') // 1024} MB"
        stop.set()
        hub.join()


if __name__ == "__main__":
    print_table(["Day", "The processor's memory"], measure_memory_by_day())
