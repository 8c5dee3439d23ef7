"""The baseline for ingest: paho, `json` and `Point`, 5,000 to a batch, acked before the write."""

import json
import queue
import sys
import time

from influxdb_client import InfluxDBClient, Point, WritePrecision
from paho.mqtt.client import Client
from paho.mqtt.enums import CallbackAPIVersion

from bench.load import FIELDS


def main(port, address, database):
    lines = queue.SimpleQueue()

    def on_message(_client, _userdata, message):
        _, site, node, _ = message.topic.split("/")
        reading = json.loads(message.payload)
        point = Point("reading").tag("site", site).tag("node", node)
        for name in FIELDS:
            point.field(name, float(reading[name]))
        lines.put(point.time(reading["time"], WritePrecision.S).to_line_protocol())

    client = Client(CallbackAPIVersion.VERSION2)
    client.on_connect = lambda *_: client.subscribe("hazecut/+/+/readings", 1)
    client.on_subscribe = lambda *_: print("receiving", flush=True)
    client.on_message = on_message
    client.connect("127.0.0.1", int(port))
    client.loop_start()
    influx = InfluxDBClient(address, timeout=60_000).api_client
    while True:
        batch, deadline = [lines.get()], time.monotonic() + 1
        while len(batch) < 5000 and time.monotonic() < deadline:
            try:
                batch.append(lines.get_nowait())
            except queue.Empty:
                time.sleep(0.02)
                if lines.empty():
                    break
        influx.call_api(
            "/write",
            "POST",
            query_params=[("db", database), ("precision", "s")],
            header_params={"Content-Type": "text/plain"},
            body="\n".join(batch),
        )


if __name__ == "__main__":
    main(*sys.argv[1:])
