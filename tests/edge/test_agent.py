"""The agent between an emulated sensor and the real broker, processor and store."""

import os
import signal
import socket
import sys
import time

import pytest

from hazecut_core.model.columns import to_epoch_seconds
from hazecut_core.storage.sqlite import SqliteStore
from hazecut_core.storage.tables import READING, UNPLACED
from hazecut_edge.agent import Agent
from hazecut_edge.clock import ClockSample
from hazecut_edge.emulator import Emulator
from hazecut_edge.settings import load_settings
from hazecut_edge.spool.queue import Spool
from tests.support.hub import run_processor, write_settings
from tests.support.programs import require_program
from tests.support.servers import Mosquitto, Process, find_free_port, wait_until

BOOT_ID = b"a" * 16


class NodeHarness:
    """A node with a manual uptime clock, and a hub that is started on demand."""

    def __init__(self, directory, emulator, store):
        self.directory, self.emulator, self.store = directory, emulator, store
        self.data_directory = directory / "node"
        self.boot_time = time.time() // 60 * 60 - 3600
        self.uptime, self.system_error, self.is_synchronized = 0.0, 0.0, False

    def build_options(self, url):
        options = {"site": "puli", "node": "n1", "warm_up": 0}
        return options | {"broker": url, "data": self.data_directory, "port": self.emulator.port}

    def build_arguments(self, url):
        return [
            f"--{key.replace('_', '-')}={value}" for key, value in self.build_options(url).items()
        ]

    def create_process(self, url):
        command = [
            sys.executable,
            "-m",
            "hazecut",
            "edge",
            *self.build_arguments(url),
            "--interval=1",
        ]
        return Process(command, self.directory / "agent.log")

    def create_agent(self, url, boot_id=BOOT_ID, **overrides):
        def read_clock():
            system_time = self.boot_time + self.uptime + self.system_error
            return ClockSample(self.uptime, system_time, self.is_synchronized)

        return Agent(
            load_settings(None, self.build_options(url) | overrides),
            Spool(self.data_directory, boot_id),
            read_clock,
        )

    def sample_minutes(self, agent, minutes):
        for _ in range(minutes):
            previous_count = agent.sample_count
            poll_until(
                agent,
                lambda previous_count=previous_count: (
                    self.emulator.send_packet() or agent.sample_count > previous_count
                ),
            )
            self.uptime += 60
            agent.poll_once()

    def run_hub(self, broker, clock=time.time):
        settings = write_settings(self.directory / "hub", sites=["puli"], broker=broker.url)
        return run_processor(settings, self.store, clock)

    def read_stored_times(self):
        return self.store.read(READING, "puli").select(to_epoch_seconds()).to_series().to_list()

    def is_confirmed(self):
        return not Spool(self.data_directory).unconfirmed


def poll_until(agent, condition):
    wait_until(lambda: agent.poll_once() or condition(), poll_interval=0.002)


@pytest.fixture
def harness(tmp_path):
    with (
        Emulator({"pm25": 46, "pm25_cf1": 60}, period=None) as emulator,
        SqliteStore(tmp_path / "store.sqlite") as store,
    ):
        yield NodeHarness(tmp_path, emulator, store)


@pytest.mark.parametrize(("source", "clock_error_hours"), [("hub", -3), ("ntp", -3), ("ntp", 3)])
def test_readings_taken_with_wrong_system_clock_get_correct_timestamps(
    harness, mosquitto, source, clock_error_hours
):
    harness.system_error = 3600 * clock_error_hours
    with harness.create_agent(mosquitto.url) as agent:
        harness.sample_minutes(agent, 10)
        if source == "ntp":
            harness.system_error, harness.is_synchronized = 0, True
        with harness.run_hub(mosquitto, lambda: harness.boot_time + harness.uptime):
            poll_until(agent, harness.is_confirmed)
        assert source in agent.get_findings()["clock"].text.lower()
    assert harness.read_stored_times() == [harness.boot_time + 60 * minute for minute in range(10)]
    first = harness.store.read(READING, "puli").row(0, named=True)
    assert (first["pm25"], first["pm25_cf1"], first["n0_3"]) == (46, 60, 5520)


def test_readings_untimed_at_reboot_are_stored_in_separate_table(harness, mosquitto):
    with harness.create_agent(mosquitto.url) as agent:
        harness.sample_minutes(agent, 3)
    with (
        harness.run_hub(mosquitto),
        harness.create_agent(mosquitto.url, boot_id=b"b" * 16) as agent,
    ):
        poll_until(agent, harness.is_confirmed)
    assert harness.read_stored_times() == []
    assert harness.store.read(UNPLACED, "puli")["pm25"].to_list() == [46] * 3


def test_sleep_mode_wakes_sensor_for_warm_up_and_measurement(harness):
    with harness.create_agent(
        f"mqtt://127.0.0.1:{find_free_port()}", sleep=True, interval=300
    ) as agent:
        for uptime, expected_awake in [(0, False), (269, False), (270, True), (300, False)]:
            harness.uptime = uptime
            poll_until(
                agent,
                lambda expected_awake=expected_awake: (
                    harness.emulator.send_packet() or harness.emulator.is_awake == expected_awake
                ),
            )


def test_readings_are_buffered_while_spool_is_unwritable(harness):
    with harness.create_agent(f"mqtt://127.0.0.1:{find_free_port()}") as agent:
        (directory,) = harness.data_directory.iterdir()
        directory.rmdir()
        harness.sample_minutes(agent, 2)
        assert "cannot write" in agent.get_findings()["spool"].text
        directory.mkdir()
        agent.poll_once()
        assert agent.get_findings()["spool"].state == "ok"
    assert len(list(Spool(harness.data_directory).iter_readings())) == 2


@pytest.mark.parametrize("allowed", ["status", "neither"])
def test_readings_rejected_by_acl_stay_spooled_until_acl_is_fixed(harness, tmp_path, allowed):
    require_program("mosquitto")
    acl_file = tmp_path / "rules"
    acl_file.write_text(f"topic read #\ntopic write +/+/+/{allowed}\ntopic write +/+/+/confirm\n")
    times = [harness.boot_time + 60 * minute for minute in range(5)]
    Spool(harness.data_directory).add_timed_readings(
        (timestamp, {"pm25": 9}) for timestamp in times
    )
    with (
        Mosquitto(tmp_path, f"acl_file {acl_file}") as broker,
        harness.run_hub(broker),
        harness.create_process(broker.url) as agent,
    ):
        wait_until(lambda: "not authorised" in agent.log.read_text())
        assert (harness.read_stored_times(), len(Spool(harness.data_directory).unconfirmed)) == (
            [],
            5,
        )
        acl_file.write_text("topic readwrite #\n")
        broker.process.send_signal(signal.SIGHUP)
        wait_until(harness.is_confirmed)
    assert harness.read_stored_times() == times


def test_backlog_above_mqtt_id_range_survives_kill_and_is_stored_once(harness, mosquitto):
    times = [harness.boot_time - 60 * minute for minute in range(70_000, 0, -1)]
    Spool(harness.data_directory).add_timed_readings(
        (timestamp, {"pm25": 9}) for timestamp in times
    )
    mosquitto.kill()
    with harness.create_process(mosquitto.url) as agent:
        wait_until(lambda: "cannot reach" in agent.log.read_text())
        agent.kill()
        agent.start()
        mosquitto.start()
        with harness.run_hub(mosquitto):
            wait_until(harness.is_confirmed)
    assert harness.read_stored_times() == times


def test_service_notifies_watchdog_locks_directory_and_exits_cleanly(harness, hazecut, monkeypatch):
    url, name = f"mqtt://127.0.0.1:{find_free_port()}", f"hazecut-test-{os.getpid()}"
    with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as systemd:
        systemd.bind(f"\0{name}")
        systemd.settimeout(60)
        monkeypatch.setenv("NOTIFY_SOCKET", f"@{name}")
        monkeypatch.setenv("WATCHDOG_USEC", "100000")
        with harness.create_process(url) as agent:
            assert [systemd.recv(64) for _ in range(3)] == [b"READY=1", *[b"WATCHDOG=1"] * 2]
            second = hazecut("edge", *harness.build_arguments(url), check=False)
            assert second.stderr == f"hazecut: another agent is using {harness.data_directory}\n"
            agent.stop()
            assert agent.process.returncode == 0


def test_doctor_reports_first_failed_component_and_creates_no_files(harness, hazecut):
    with Emulator({"pm25": 5}) as harness.emulator:
        url = f"mqtt://127.0.0.1:{find_free_port()}"
        result = hazecut("edge", "doctor", *harness.build_arguments(url), check=False)
    assert result.returncode == 1
    assert "ok      sensor" in result.stdout
    assert f"first fix the broker: cannot reach {url}" in result.stderr
    assert not harness.data_directory.exists()


def test_doctor_checks_running_agent_without_disconnecting_it(harness, hazecut, mosquitto):
    with (
        Emulator({"pm25": 5}) as harness.emulator,
        harness.run_hub(mosquitto),
        harness.create_process(mosquitto.url) as agent,
    ):
        wait_until(harness.read_stored_times)
        result = hazecut("edge", "doctor", *harness.build_arguments(mosquitto.url))
        assert [line.split()[0] for line in result.stdout.splitlines()] == ["ok"] * 6
        assert agent.log.read_text().count("broker: connected") == 1
        assert "lost" not in agent.log.read_text()
