"""The embedded broker's durable queue, through real clients."""

import sqlite3
import subprocess
from contextlib import contextmanager

import pytest

from hazecut_broker.embedded.server import EmbeddedBroker
from hazecut_core.config.login import BrokerLogin
from tests.support.clients import RecordingClient
from tests.support.programs import require_program
from tests.support.servers import wait_until

TOPIC = "hazecut/town/shed/readings"


@contextmanager
def run_broker(directory):
    with EmbeddedBroker(0, directory / "broker.sqlite", ["town"]) as broker:
        yield BrokerLogin("127.0.0.1", broker.port)


def connect_processor(login, *, acknowledges=True):
    processor = RecordingClient(login, "hazecut-0123456789ab", persistent_session=True)
    processor.client.manual_ack_set(not acknowledges)
    return processor.subscribe("hazecut/+/+/readings")


@pytest.mark.parametrize("qos", ["1", "2"])
def test_readings_stay_queued_until_the_processor_acknowledges_them(tmp_path, qos):
    payloads = [str(number).encode() for number in range(300)]
    expected = [(TOPIC, payload) for payload in payloads]
    with (
        run_broker(tmp_path) as login,
        RecordingClient(login, "other", persistent_session=True) as other_subscriber,
    ):
        other_subscriber.subscribe("#")
        command = [require_program("mosquitto_pub"), "-h", login.host, "-p", str(login.port)]
        command += ["-t", TOPIC, "-q", qos, "-l"]
        subprocess.run(command, input=b"\n".join(payloads) + b"\n", check=True)
        assert other_subscriber.wait_for_messages(300) == expected
        other_subscriber.publish("hazecut/unknown/shed/readings")
    for acknowledges in (False, True):
        with (
            run_broker(tmp_path) as login,
            connect_processor(login, acknowledges=acknowledges) as processor,
        ):
            processor.wait_for_messages(300)
            processor.publish("barrier")
            processor.publish("barrier")
            assert processor.messages == expected
    with run_broker(tmp_path) as login, connect_processor(login) as processor:
        processor.publish(TOPIC, b"new")
        assert processor.wait_for_messages(1) == [(TOPIC, b"new")]


def test_reading_is_not_acknowledged_while_it_cannot_be_saved(tmp_path, caplog):
    with run_broker(tmp_path) as login, RecordingClient(login) as device:
        database = sqlite3.connect(tmp_path / "broker.sqlite", isolation_level=None)
        database.execute(
            "CREATE TRIGGER fail BEFORE INSERT ON message BEGIN SELECT raise(FAIL, 'no room'); END"
        )
        with RecordingClient(login).subscribe(TOPIC) as listener:
            publication = device.client.publish(TOPIC, b"{}", 1)
            listener.wait_for_messages(1)
        wait_until(lambda: "no room" in caplog.text)
        assert not publication.is_published()
        database.execute("DROP TRIGGER fail")
        wait_until(publication.is_published)
        assert database.execute("SELECT topic FROM message").fetchall() == [(TOPIC,)]
        database.close()


def test_full_queue_disconnects_the_publisher_without_acknowledging(tmp_path, monkeypatch, caplog):
    monkeypatch.setattr("hazecut_broker.embedded.reading_queue.MAX_QUEUED_MESSAGES", 2)
    with run_broker(tmp_path) as login, RecordingClient(login) as device:
        assert [device.publish(TOPIC) for _ in range(3)] == ["Success", "Success", None]
    assert "is full" in caplog.text
