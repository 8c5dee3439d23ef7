"""Set up a hub, publish to it as a device, and assert on what it stores."""

import json
import queue
import threading
from contextlib import contextmanager

import numpy as np
import polars as pl
from paho.mqtt.client import Client
from paho.mqtt.enums import CallbackAPIVersion
from polars.testing import assert_frame_equal

from hazecut.hub import create_processor
from hazecut_core.analysis.aggregation import compute_hourly_means
from hazecut_core.analysis.episodes.segmentation import compute_mean_and_peak, split_episodes
from hazecut_core.analysis.pipeline import Pipeline
from hazecut_core.config.loading import load_settings
from hazecut_core.config.sensors_file import load_site_locations
from hazecut_core.model.columns import to_epoch_seconds
from hazecut_core.model.time import format_iso
from hazecut_core.storage.queries.series import (
    read_analysis,
    read_boundaries,
    read_episodes,
    read_frames,
)
from hazecut_core.storage.tables import HUB_HEALTH, READING
from hazecut_stream.state import HubState
from tests.support.servers import wait_until


def write_locations(path, locations):
    rows = [f"{location.sensor},{location.lat},{location.lon}" for location in locations]
    path.write_text("\n".join(["sensor,lat,lon", *rows, ""]))


def write_settings(directory, locations=(), sites=("town",), site_lines="", **hub):
    directory.mkdir(parents=True, exist_ok=True)
    write_locations(directory / "sensors.csv", locations)
    lines = ["[hub]", *(f"{key} = {json.dumps(value)}" for key, value in hub.items())]
    for site in sites:
        lines += ["[[site]]", f"name = {json.dumps(site)}", "centre = [23.97, 120.97]", site_lines]
    (directory / "hazecut.toml").write_text("\n".join(lines))
    return load_settings(directory / "hazecut.toml")


class ManualClock:
    def __init__(self, time):
        self.time = time

    def __call__(self):
        return self.time


@contextmanager
def run_processor(settings, store, clock):
    stop, started, failures = threading.Event(), threading.Event(), []

    def run():
        try:
            create_processor(settings, store, clock=clock).run(stop, started.set)
        except BaseException as error:
            failures.append(error)
            started.set()

    thread = threading.Thread(target=run)
    thread.start()
    try:
        started.wait()
        if not failures:
            yield
    finally:
        stop.set()
        thread.join()
        if failures:
            raise failures[0]


class Device:
    """Publishes as any node, and records the hub's confirmations and boundaries."""

    def __init__(self, port, site="town"):
        self.site, self.received_messages, self._ask_count = site, [], 0
        subscribed = queue.Queue()
        self.client = client = Client(CallbackAPIVersion.VERSION2)
        topics = [("hazecut/+/+/confirm", 1), ("hazecut/+/boundaries", 1)]
        client.on_connect = lambda *_: client.subscribe(topics)
        client.on_subscribe = lambda *_: subscribed.put(None)
        client.on_message = lambda _c, _u, m: self.received_messages.append(
            (m.topic, json.loads(m.payload))
        )
        client.reconnect_delay_set(0.1, 0.1)
        client.connect("127.0.0.1", port)
        client.loop_start()
        subscribed.get(timeout=60)

    def __enter__(self):
        return self

    def __exit__(self, *error):
        self.client.disconnect()
        self.client.loop_stop()

    def publish_payload(self, node, payload, channel="readings", retain=False):
        payload = payload if isinstance(payload, bytes) else json.dumps(payload)
        return self.client.publish(f"hazecut/{self.site}/{node}/{channel}", payload, 1, retain)

    def publish_readings(self, rows):
        """Publish `rows` in batches for each sensor, and wait until they are stored."""
        for (sensor,), part in rows.with_columns(to_epoch_seconds()).group_by("sensor"):
            for batch in part.drop("sensor").iter_slices(1000):
                self.publish_payload(sensor, batch.to_dicts())
        for sensor in rows["sensor"].unique():
            self.request_confirmation(sensor)

    def request_confirmation(self, node, **status):
        """Publish a status and return the hub's reply, which follows all earlier messages."""
        self._ask_count += 1
        ask = f"{id(self)}-{self._ask_count}"
        self.publish_payload(
            node, {"v": 1, "online": True, "ask": ask, **status}, "status", retain=True
        )

        def find_replies():
            return [payload for _, payload in self.received_messages if payload.get("ask") == ask]

        return wait_until(find_replies, poll_interval=0.002)[0]

    def get_payloads(self, channel):
        return [
            payload for topic, payload in self.received_messages if topic.endswith(f"/{channel}")
        ]


def read_stored_readings(store, site="town"):
    return store.read(READING, site).rename({"node": "sensor"})


def read_heartbeat_row(store, site="town"):
    return next(iter(store.read_latest(HUB_HEALTH, site).rows(named=True)), {})


def wait_until_settled(settings, closed_until, site="town"):
    state = HubState(settings.hub.data)

    def is_settled():
        progress = state.get_progress(site)
        return (
            progress and progress.closed_until >= closed_until and not state.get_latest_dirty_ids()
        )

    wait_until(is_settled, timeout=180, poll_interval=0.01)
    state.close()


def assert_derived_from(readings, settings, store):
    """Assert that `store` holds exactly the results of one analysis pass over `readings`."""
    site = settings.sites[0]
    pipeline = Pipeline(site.area, load_site_locations(site), site.analysis)
    expected = pipeline.process_hours(compute_hourly_means(readings.lazy()))
    actual = read_analysis(store, site.name)
    columns = actual.sensor_hours.columns
    expected_hours = expected.sensor_hours.select(columns).with_columns(
        pl.col("flag").cast(pl.String)
    )
    assert_frame_equal(actual.sensor_hours, expected_hours, check_exact=True)
    for name, values in vars(expected.frames).items():
        np.testing.assert_array_equal(getattr(actual.frames, name), values, name)
    assert actual.boundaries == expected.boundaries
    boundary_times = [boundary.time for boundary in expected.boundaries]
    episodes = split_episodes(
        expected.frames.time, *compute_mean_and_peak(expected.frames), boundary_times
    )
    assert read_episodes(store, site.name) == episodes
    return expected


def assert_same_as_analyze(readings, settings, store, hazecut):
    directory, site = settings.path.parent, settings.sites[0]
    readings.write_csv(directory / "readings.csv")
    area = ["--sensors", site.sensors, "--centre", "23.97,120.97", "--size-km", site.size_km]
    hazecut("analyze", directory / "readings.csv", "--out", directory / "out", *area)
    frames, stored = np.load(directory / "out/frames.npz"), read_frames(store, site.name)
    has_frame = ~np.isnan(frames["pm25"][:, 0, 0])
    np.testing.assert_array_equal(stored.time, frames["time"][has_frame])
    np.testing.assert_array_equal(stored.pm25, frames["pm25"][has_frame])
    boundaries = pl.read_csv(directory / "out/boundaries.csv").select("time", "detected_at", "kind")
    actual = [
        (format_iso(boundary.time), format_iso(boundary.detected_at), boundary.kind)
        for boundary in read_boundaries(store, site.name)
    ]
    assert len(actual) > 3
    assert actual == boundaries.rows()
