"""`hazecut demo`, in a pipe and on a pseudo-terminal."""

import json
import os
import pty
import re
import select
import signal
import subprocess
import sys
import urllib.request

from hazecut.demo.history import SITE
from hazecut_core.config.loading import load_settings
from hazecut_core.storage.factory import open_store
from hazecut_core.storage.queries.runs import load_types
from hazecut_core.storage.queries.series import read_boundaries
from tests.support.hub import assert_derived_from, read_stored_readings
from tests.support.servers import find_free_port, wait_until


def test_demo_stores_all_readings_and_matches_offline_analysis(hazecut, tmp_path, influx):
    url = influx.make_database_url()
    process = hazecut("demo", "--hours", 6, "--data", "town", "--store", url)
    assert process.stderr == ""
    assert "6 simulated hours: 1,188 of 1,188 readings stored, 6 frames" in process.stdout
    assert "\x1b" not in process.stdout
    settings = load_settings(tmp_path / "town" / "hazecut.toml")
    with open_store(settings) as store:
        frames = assert_derived_from(read_stored_readings(store, SITE), settings, store).frames
        live_boundaries = [
            boundary
            for boundary in read_boundaries(store, SITE)
            if boundary.detected_at > frames.time[-6]
        ]
        assert len(load_types(store, SITE)) > 2
    assert process.stdout.count("Boundary at") == len(live_boundaries) > 0
    assert " ".join(f"{value:3.0f}" for value in frames.pm25[-1, 0]) in process.stdout

    assert "not empty" in hazecut("demo", "--data", "town", check=False).stderr
    assert "earlier demo" in hazecut("demo", "--store", url, check=False).stderr


def test_interactive_demo_updates_terminal_and_page_until_interrupted(tmp_path):
    master_fd, slave_fd = pty.openpty()
    output = bytearray()

    def find_in_output(pattern):
        while select.select([master_fd], [], [], 0)[0]:
            output.extend(os.read(master_fd, 65536))
        return re.search(pattern, output)

    def fetch_closed_until():
        find_in_output(b"")
        with urllib.request.urlopen(f"{url}api/status") as response:
            return json.load(response)["end"]

    command = [sys.executable, "-m", "hazecut", "demo"]
    environment = os.environ | {"TERM": "xterm-256color", "TMPDIR": str(tmp_path)}
    with subprocess.Popen(command, stdout=slave_fd, stderr=slave_fd, env=environment) as demo:
        try:
            url = wait_until(lambda: find_in_output(rb"http://127.0.0.1:\d+/"), timeout=300)[
                0
            ].decode()
            wait_until(lambda: find_in_output(rb"Simulated town"))
            initial_closed_until = fetch_closed_until()
            wait_until(lambda: fetch_closed_until() > initial_closed_until)
            demo.send_signal(signal.SIGINT)
            wait_until(lambda: find_in_output(b"") and demo.poll() is not None)
        finally:
            demo.kill()
    assert find_in_output(rb"simulated hours: ([\d,]+) of \1 readings stored"), output[
        -2000:
    ].decode()
    assert demo.returncode == 0
    os.close(master_fd)
    os.close(slave_fd)
    assert not list(tmp_path.glob("hazecut-demo-*"))


def test_unavailable_store_is_reported_and_creates_nothing(hazecut, tmp_path):
    port = find_free_port()
    process = hazecut(
        "demo", "--data", "town", "--store", f"http://127.0.0.1:{port}/db", check=False
    )
    assert (process.returncode, len(process.stderr.splitlines())) == (1, 1)
    assert str(port) in process.stderr
    assert not (tmp_path / "town").exists()
