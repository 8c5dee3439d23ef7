"""Readings a second from Mosquitto into InfluxDB: hazecut, a paho bridge and Kotori.

Each is timed from the first byte published to the last reading that InfluxDB returns, on new
servers. hazecut also confirms the readings and derives their hours as it goes.
"""

import argparse
import json
import statistics
import sys
import tempfile
import time
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from importlib.resources import files
from pathlib import Path

from bench import load
from bench.timing import (
    format_ratio,
    format_spread,
    measure_interleaved,
    measure_seconds,
    print_table,
)
from hazecut_core.model.time import DAY
from hazecut_core.simulation import Town
from tests.support.hub import write_settings
from tests.support.servers import Influx, Mosquitto, Process, wait_until

NODES, BURST_NODES = 100, 200
SHIPPED_BROKER_SETTINGS = [
    line
    for line in (files("hazecut_broker") / "mosquitto.conf").read_text().splitlines()
    if line.startswith(("max_inflight", "max_queued", "set_tcp"))
]
KOTORI_SETTINGS = """
[mqtt]
host = 127.0.0.1
port = {broker.port}
[influxdb]
host = 127.0.0.1
port = {influx.port}
[bench]
enable = true
type = application
realm = hazecut
mqtt_topics = hazecut/#
application = kotori.daq.application.composite:boot
services = kotori.daq.services.mig:MqttInfluxGrafanaService
strategy = kotori.daq.strategy.wan:WanBusStrategy
graphing = none
"""


@contextmanager
def start_servers(broker_settings=SHIPPED_BROKER_SETTINGS):
    with tempfile.TemporaryDirectory() as name:
        directory = Path(name)
        with (
            Mosquitto(directory / "m", *broker_settings) as broker,
            Influx(directory / "i") as influx,
        ):
            influx.send_post("query", q="CREATE DATABASE hazecut_town WITH SHARD DURATION 4w")
            yield directory, broker, influx


def build_hazecut_command(directory, broker, influx, node_count=NODES):
    locations = Town(hours=1, sensors=node_count).locations
    locations = [replace(location, sensor=f"n{i:03}") for i, location in enumerate(locations)]
    store = f"{influx.address}/hazecut_town"
    settings = write_settings(directory, locations, broker=broker.url, store=store)
    return [sys.executable, "-m", "hazecut", "stream", "--config", settings.path], "receiving"


def build_bridge_command(_directory, broker, influx):
    arguments = [broker.port, influx.address, "hazecut_town"]
    return [sys.executable, "-m", "bench.bridge", *arguments], "receiving"


def build_kotori_command(program, directory, broker, influx):
    (directory / "kotori.ini").write_text(KOTORI_SETTINGS.format(broker=broker, influx=influx))
    return [program, "--config", directory / "kotori.ini"], "Subscribing"


def query_rows(influx, statement):
    response = json.loads(influx.send_post("query", db="hazecut_town", q=statement))
    return [row for item in response["results"][0].get("series", []) for row in item["values"]]


def measure_rate(
    build_command,
    count,
    readings_per_message=1,
    topic="hazecut/town/{}/readings",
    broker_settings=SHIPPED_BROKER_SETTINGS,
    node_count=NODES,
    age_seconds=0,
    poll_interval=0.05,
):
    readings = load.generate_readings(count, node_count, int(time.time()) - age_seconds)
    messages = readings
    if readings_per_message > 1:
        step = node_count * readings_per_message
        messages = [
            (
                readings[node][0],
                [item for _, item in readings[first + node : first + step : node_count]],
            )
            for first in range(0, count, step)
            for node in range(node_count)
        ]
    packets = load.encode_packets((topic.format(node), payload) for node, payload in messages)
    count_newest_query = (
        f"SELECT count(pm25) FROM /reading|sensors/ WHERE time >= {readings[-1][1]['time']}s"
    )
    node, last = readings[-1]
    source = f'"g_{node}_sensors" WHERE' if "/g/" in topic else f"reading WHERE node = '{node}' AND"
    last_node_query = f"SELECT pm25 FROM {source} time >= {last['time']}s"
    with start_servers(broker_settings) as (directory, broker, influx):
        command, ready_text = build_command(directory, broker, influx)
        with Process(command, directory / "log") as process:
            wait_until(lambda: ready_text in process.log.read_text())
            time.sleep(1)
            publisher = load.Publisher(broker.port)
            started = time.perf_counter()
            publisher.send_packets(packets)
            # Poll one series first, so that polling uses little CPU.
            wait_until(lambda: query_rows(influx, last_node_query), 600, poll_interval)
            wait_until(
                lambda: sum(row[1] for row in query_rows(influx, count_newest_query)) == node_count,
                600,
                poll_interval,
            )
            elapsed = time.perf_counter() - started
            count_all_query = "SELECT count(pm25) FROM /reading|sensors/"
            assert sum(row[1] for row in query_rows(influx, count_all_query)) == count
    return count / elapsed


def measure_influx_rate(count):
    lines = [
        f"reading,node={node},site=town "
        + ",".join(f"{name}={reading[name]}" for name in load.FIELDS)
        + f" {reading['time']}"
        for node, reading in load.generate_readings(count, NODES, int(time.time()))
    ]
    bodies = [
        "\n".join(lines[first : first + 10_000]).encode() for first in range(0, count, 10_000)
    ]
    with start_servers() as (_, _, influx):
        write = partial(influx.send_post, "write", db="hazecut_town", precision="s")
        return count / measure_seconds(lambda: [write(body) for body in bodies])


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--kotori", help="the kotori program, in an environment of its own")
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument(
        "--only", nargs="+", metavar="CASE", help="such as: bridge live backlog burst"
    )
    options = parser.parse_args()
    stock = ["max_queued_messages 1000000"]
    measures = {
        "bridge": partial(measure_rate, build_bridge_command, 100_000),
        "live": partial(measure_rate, build_hazecut_command, 100_000),
        "backlog": partial(measure_rate, build_hazecut_command, 400_000, 200),
        "burst": partial(
            measure_rate,
            partial(build_hazecut_command, node_count=BURST_NODES),
            40_000,
            200,
            node_count=BURST_NODES,
            age_seconds=DAY,
            poll_interval=0.02,  # A burst lasts under half a second.
        ),
        "InfluxDB": partial(measure_influx_rate, 400_000),
        "stock": partial(measure_rate, build_hazecut_command, 20_000, broker_settings=stock),
    }
    if options.kotori:
        build_command = partial(build_kotori_command, options.kotori)
        measures["Kotori"] = partial(
            measure_rate, build_command, 8_000, topic="hazecut/town/g/{}/data.json"
        )
    if options.only:
        measures = {name: measures[name] for name in options.only}
    rates = measure_interleaved(measures, options.rounds)
    burst_label = "A burst of 40,000 day-old readings from 200 new nodes, 200 a message"
    cases = [
        ("Backlog, 200 readings a message", "backlog", "bridge", "The paho bridge"),
        ("The same", "backlog", "InfluxDB", "InfluxDB on ready-made lines"),
        (burst_label, "burst", "bridge", "The paho bridge"),
        ("Live, one reading a message", "live", "bridge", "The paho bridge"),
        ("The same", "live", "Kotori", "Kotori 0.29"),
        ("The same, at Mosquitto's stock window of 20", "stock", "bridge", "The paho bridge"),
    ]
    print_table(
        ["Ingest", "Readings/s", "Baseline", "Its readings/s", "Ratio"],
        [
            [
                label,
                format_spread(rates[case], ",.0f"),
                name,
                f"{statistics.median(rates[baseline]):,.0f}",
                format_ratio(rates[case], rates[baseline]),
            ]
            for label, case, baseline, name in cases
            if case in rates and baseline in rates
        ],
    )


if __name__ == "__main__":
    main()
