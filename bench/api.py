"""Requests a second for `now` with 1,000 sensors, on a running hub that is ingesting."""

import argparse
import gzip
import json
import socket
import sys
import tempfile
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from functools import partial
from http.client import HTTPConnection
from pathlib import Path

import numpy as np
from prometheus_client.parser import text_string_to_metric_families

from bench import load
from bench.timing import print_table
from hazecut_core.simulation import Town
from tests.support.hub import write_settings
from tests.support.servers import Mosquitto, Process, find_free_port, wait_until

SENSOR_COUNT = 1000
READING_INTERVAL_SECONDS = 10
CONNECTION_COUNT = 16
NOW_PATH = "/api/v1/sites/town/now"


def publish_readings(broker_port, sensors, stop):
    publisher, rng = load.Publisher(broker_port), np.random.default_rng(0)
    while not stop.wait(1 - time.time() % 1):
        now = int(time.time())
        messages = (
            (f"hazecut/town/{sensor}/readings", {"time": now, "pm25": rng.uniform(18, 22)})
            for sensor in sensors[now % READING_INTERVAL_SECONDS :: READING_INTERVAL_SECONDS]
        )
        publisher.send_packets(load.encode_packets(messages))


def fetch_body(port, path):
    with closing(HTTPConnection("127.0.0.1", port)) as connection:
        connection.request("GET", path)
        return connection.getresponse().read()


def read_metrics(port):
    families = text_string_to_metric_families(fetch_body(port, "/metrics").decode())
    return {sample.name: sample.value for family in families for sample in family.samples}


def send_requests(port, encoding, deadline, _index):
    """Return each request's latency. A raw socket leaves the CPU to the hub."""
    request = f"GET {NOW_PATH} HTTP/1.1\r\nHost: localhost\r\nAccept-Encoding: {encoding}\r\n\r\n"
    latencies = []
    with socket.create_connection(("127.0.0.1", port)) as client, client.makefile("rb") as reader:
        while (start := time.monotonic()) < deadline:
            client.sendall(request.encode())
            assert reader.readline().startswith(b"HTTP/1.1 200")
            headers = dict(line.split(b": ", 1) for line in iter(reader.readline, b"\r\n"))
            body = reader.read(int(headers[b"content-length"]))
            latencies.append(time.monotonic() - start)
    document = json.loads(gzip.decompress(body) if encoding == "gzip" else body)
    assert len(document["sensors"]) == SENSOR_COUNT
    return latencies


def measure_requests(port, encoding, seconds):
    before = read_metrics(port)
    send = partial(send_requests, port, encoding, time.monotonic() + seconds)
    with ThreadPoolExecutor(CONNECTION_COUNT) as pool:
        latencies = np.concatenate(list(pool.map(send, range(CONNECTION_COUNT))))
    after = read_metrics(port)
    cpu_seconds, stored_count = (
        after[name] - before[name]
        for name in ("process_cpu_seconds_total", "hazecut_readings_stored_total")
    )
    return (
        encoding,
        f"{len(latencies) / seconds:,.0f}",
        *(f"{value * 1000:.0f}" for value in np.percentile(latencies, [50, 99])),
        f"{cpu_seconds / len(latencies) * 1000:.2f}",
        f"{stored_count / seconds:.0f}",
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seconds", type=int, default=30)
    seconds = parser.parse_args().seconds
    locations, port = Town(hours=1, sensors=SENSOR_COUNT).locations, find_free_port()
    stop = threading.Event()
    with tempfile.TemporaryDirectory() as name, Mosquitto(Path(name, "broker")) as broker:
        settings = write_settings(
            Path(name), locations, broker=broker.url, page=f"127.0.0.1:{port}"
        )
        command = [sys.executable, "-m", "hazecut", "up", "--config", settings.path]
        with Process(command, Path(name, "hub.log")) as hub:
            wait_until(lambda: "receiving" in hub.log.read_text() or not hub.running)
            assert hub.running, hub.log.read_text()
            arguments = broker.port, [location.sensor for location in locations], stop
            threading.Thread(target=publish_readings, args=arguments, daemon=True).start()
            wait_until(
                lambda: len(json.loads(fetch_body(port, NOW_PATH))["sensors"]) == SENSOR_COUNT,
                poll_interval=1,
            )
            rows = [measure_requests(port, encoding, seconds) for encoding in ("gzip", "identity")]
            stop.set()
    header = ("Encoding", "Requests/s", "Median ms", "p99 ms", "Hub CPU ms/request", "Readings/s")
    print_table(header, rows)


if __name__ == "__main__":
    main()
