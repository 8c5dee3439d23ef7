"""The sensor driver through pyserial and a real pseudo-terminal, on a manual clock."""

import select
from contextlib import closing

import pytest
import serial

from hazecut_edge.emulator import Emulator
from hazecut_edge.sensor.driver import Sensor
from hazecut_edge.sensor.sampling import Averager
from tests.edge.sensor.packets import CLEAN, FROST, SMOKY, ZERO_COUNTS, ZEROS
from tests.support.servers import wait_until


@pytest.fixture
def emulator():
    with Emulator({"pm25": 15}, period=None) as emulator:
        yield emulator


@pytest.fixture
def open_sensor(emulator):
    sensors = []

    def create_sensor(warm_up=0):
        sensors.append(Sensor(emulator.port, "PMS7003", warm_up))
        sensors[-1].read(0)
        return sensors[-1]

    yield create_sensor
    for sensor in sensors:
        sensor.close()


def write_and_read(sensor, emulator, data, now):
    emulator.write(data)
    assert select.select([sensor.fileno()], [], [], 60)[0]
    return sensor.read(now)


def wait_for_samples(sensor, emulator, now):
    return wait_until(lambda: emulator.send_packet() or sensor.read(now), poll_interval=0.005)


def test_means_do_not_lag_at_high_packet_rate(emulator, open_sensor):
    sensor, averager, means = open_sensor(), Averager(5, 0, 0), {}
    for second in range(71):
        if mean := averager.close_interval(second, 0):
            means[mean.start] = mean.values["pm25"]
        for values in write_and_read(
            sensor, emulator, 5 * (CLEAN if second < 60 else SMOKY), second
        ):
            averager.add_sample(values, second)
    assert (means[55], means[60]) == (15, 46)


def test_warm_up_yields_no_samples_or_errors(emulator, open_sensor):
    sensor = open_sensor(warm_up=30)
    stream = [ZEROS, ZERO_COUNTS, ZERO_COUNTS, *[CLEAN] * 60]
    sample_times = [
        now for now, data in enumerate(stream) if write_and_read(sensor, emulator, data, now)
    ]
    assert (sample_times, sensor.error_count) == (list(range(30, 63)), 0)


def test_warm_up_restarts_after_idle_period(emulator, open_sensor):
    sensor = open_sensor(warm_up=3)
    assert [bool(write_and_read(sensor, emulator, CLEAN, now)) for now in (0, 3)] == [False, True]
    sensor.read(9)
    assert [bool(write_and_read(sensor, emulator, CLEAN, now)) for now in (10, 13)] == [False, True]


@pytest.mark.parametrize("state_attribute", ["is_awake", "is_active_mode"])
def test_sleeping_or_passive_sensor_is_woken(emulator, open_sensor, state_attribute):
    setattr(emulator, state_attribute, False)
    sensor = open_sensor()
    assert (wait_for_samples(sensor, emulator, 1)[0]["pm25"], sensor.error_count) == (15, 0)
    setattr(emulator, state_attribute, False)
    assert wait_for_samples(sensor, emulator, 7)


def test_sleep_mode_does_not_trigger_read_timeout(emulator, open_sensor):
    sensor = open_sensor()
    wait_for_samples(sensor, emulator, 1)
    sensor.read(2, awake=False)
    wait_until(lambda: emulator.send_packet() or not emulator.is_awake)
    assert sensor.read(500, awake=False) == []
    assert wait_for_samples(sensor, emulator, 501)
    assert (sensor.finding.state, sensor.error_count) == ("ok", 0)


def test_first_packet_after_ten_seconds_is_not_a_fault(emulator, open_sensor):
    sensor = open_sensor()
    assert not any(sensor.read(now) for now in range(11))
    assert write_and_read(sensor, emulator, CLEAN, 11)
    assert sensor.error_count == 0


def test_read_timeout_names_the_resolved_device(emulator, tmp_path):
    (tmp_path / "serial0").symlink_to(emulator.port)
    with closing(Sensor(str(tmp_path / "serial0"), "PMS7003", 0)) as sensor:
        assert not any(sensor.read(now) for now in range(40))
        assert sensor.finding.state == "fault"
        assert f"({emulator.port}) is silent; check 5 V" in sensor.finding.text
        assert wait_for_samples(sensor, emulator, 40)
        assert sensor.finding.state == "ok"


def test_serial_console_is_distinguished_from_idle_port(emulator, open_sensor):
    sensor = open_sensor()
    write_and_read(sensor, emulator, b"raspberrypi login: ", 1)
    sensor.read(16)
    assert "serial console" in sensor.finding.text


def test_wrong_model_is_reported(emulator, open_sensor):
    sensor = open_sensor()
    write_and_read(sensor, emulator, 5 * FROST, 1)
    assert (sensor.finding.state, sensor.error_count) == ("fault", 5)


def test_missing_and_unplugged_adapter_is_reopened(tmp_path):
    device_path = tmp_path / "ttyUSB0"
    with closing(Sensor(str(device_path), "PMS7003", 0)) as sensor:
        sensor.read(0)
        assert "no such device" in sensor.finding.text
        for now in (10, 20):
            with Emulator({"pm25": now}, period=None) as emulator:
                device_path.symlink_to(emulator.port)
                assert wait_for_samples(sensor, emulator, now)[0]["pm25"] == now
            device_path.unlink()
            wait_until(lambda now=now: not sensor.read(now) and "unplugged" in sensor.finding.text)


def test_locked_port_and_regular_file_are_reported(emulator, open_sensor, tmp_path):
    with serial.Serial(emulator.port, exclusive=True):
        assert "another program holds it" in open_sensor().finding.text
    (tmp_path / "file").touch()
    sensor = Sensor(str(tmp_path / "file"), "PMS7003", 0)
    sensor.read(0)
    assert "is a serial port" in sensor.finding.text
