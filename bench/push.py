"""The rate and latency of HTTP push into a whole hub, on both stores."""

import asyncio
import os
import statistics
import tempfile
import time
from pathlib import Path

from bench.hub import start_hub, write_hub_settings
from bench.timing import print_table
from hazecut_broker.accounts import Account, hash_password, write_accounts
from hazecut_core.storage.factory import open_store
from hazecut_core.storage.tables import READING
from tests.support.servers import Influx, find_free_port

DEVICE_COUNT = 1000
CLIENT_COUNT = 100
PUSH_COUNT = 10_000
PASSWORD = "0123456789abcdef0123456789abcdef"
BODY = (
    '{"esp8266id":"1","sensordatavalues":[{"value_type":"SDS_P1","value":"21.40"},'
    '{"value_type":"SDS_P2","value":"12.75"},{"value_type":"humidity","value":"83.20"}]}'
)


async def send_pushes(port, indices, is_keepalive, latencies):
    writer = None
    for index in indices:
        started = time.perf_counter()
        if writer is None:
            reader, writer = await asyncio.open_connection("127.0.0.1", port)
        writer.write(
            f"POST /ingest/town/d{index % DEVICE_COUNT}/{PASSWORD} HTTP/1.1\r\nHost: hub\r\n"
            f"Content-Length: {len(BODY)}\r\n\r\n{BODY}".encode()
        )
        reply = await reader.readuntil(b"\r\n\r\n")
        assert reply.startswith(b"HTTP/1.1 200"), reply
        await reader.readexactly(len("OK"))
        latencies.append(time.perf_counter() - started)
        if not is_keepalive:
            writer.close()
            writer = None
    if writer:
        writer.close()


async def run_clients(port, is_keepalive):
    indices, latencies = iter(range(PUSH_COUNT)), []
    clients = (send_pushes(port, indices, is_keepalive, latencies) for _ in range(CLIENT_COUNT))
    await asyncio.gather(*clients)
    return latencies


def read_cpu_seconds(pid):
    fields = Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()
    return (int(fields[11]) + int(fields[12])) / os.sysconf("SC_CLK_TCK")


def measure_pushes(directory, is_keepalive, **store_settings):
    port = find_free_port()
    settings = write_hub_settings(directory, [], ingest=f"127.0.0.1:{port}", **store_settings)
    settings.hub.data.mkdir()
    names = [f"d{index}" for index in range(DEVICE_COUNT)]
    accounts = [Account("town", name, "device", hash_password(PASSWORD), "") for name in names]
    write_accounts(settings.hub.data, {("town", account.name): account for account in accounts})
    hub = start_hub(settings)
    try:
        time.sleep(1)
        started, cpu_before = time.perf_counter(), read_cpu_seconds(hub.process.pid)
        latencies = asyncio.run(run_clients(port, is_keepalive))
        elapsed = time.perf_counter() - started
        cpu_seconds = read_cpu_seconds(hub.process.pid) - cpu_before
    finally:
        hub.process.kill()
    with open_store(settings) as store:
        assert len(store.read(READING, "town", fields=["pm25"])) == PUSH_COUNT
    return [
        f"{PUSH_COUNT / elapsed:,.0f}",
        f"{statistics.median(latencies) * 1000:.0f} ms",
        f"{cpu_seconds / PUSH_COUNT * 1000:.2f} ms",
    ]


def main():
    with tempfile.TemporaryDirectory() as name, Influx(Path(name) / "influx") as influx:
        stores = {"SQLite": dict, "InfluxDB": lambda: {"store": influx.make_database_url()}}
        print_table(
            ["Store", "Connection", "Pushes/s", "Median reply", "Hub's CPU a push"],
            (
                [kind, mode, *measure_pushes(Path(name) / kind / mode, mode == "kept", **store())]
                for kind, store in stores.items()
                for mode in ("kept", "new")
            ),
        )


if __name__ == "__main__":
    main()
