"""The generated files, against a real Mosquitto."""

import os
import signal
import ssl
from dataclasses import replace
from datetime import UTC, datetime
from pathlib import Path

import msgspec
import pytest
from cryptography import x509

from hazecut_broker.accounts import (
    Account,
    hash_password,
    lock_accounts,
    read_accounts,
    read_revoked_nodes,
    write_accounts,
)
from hazecut_broker.certificates import build_ca_certificate, build_hub_pem
from hazecut_broker.embedded.server import EmbeddedBroker
from hazecut_broker.login import build_hub_login, is_login_accepted
from hazecut_broker.mosquitto.config import (
    get_mosquitto_directory,
    reload_mosquitto_config,
    write_mosquitto_files,
)
from hazecut_broker.mosquitto.process import MosquittoProcess
from hazecut_core.config.settings import Hub, Settings, Site
from hazecut_core.errors import HazecutError
from hazecut_core.model.wire import MAX_PAYLOAD_BYTES, build_node_topic
from tests.support.clients import RecordingClient, build_tls_login
from tests.support.programs import require_program
from tests.support.servers import find_free_port, is_listening, wait_until

SPECIAL_SITE, SPECIAL_NODE = "台中 a,b=c", 'o\'hare: "roof"  %u@x'
LONGEST_NAME = "🌫" * 64
ACCOUNT_SPECS = [
    ("puli", "roof", "node"),
    ("puli", "school", "node"),
    ("ren'ai", "roof", "node"),
    (SPECIAL_SITE, SPECIAL_NODE, "node"),
    (LONGEST_NAME, LONGEST_NAME, "node"),
    ("puli", "tasmota", "device"),
    ("puli", "press", "subscriber"),
]


def create_account(site, name, kind):
    return Account(site, name, kind, hash_password(site + name), "127.0.0.1")


def create_hub(directory):
    hub = Hub(
        data=directory, address="127.0.0.1", broker_port=find_free_port(), tls_port=find_free_port()
    )
    write_accounts(directory, {spec[:2]: create_account(*spec) for spec in ACCOUNT_SPECS})
    return Settings(hub=hub, sites=(Site(name="puli", centre=(24, 121)),))


def build_account_login(settings, site, name):
    data_directory = settings.hub.data
    username = read_accounts(data_directory)[site, name].username
    return build_tls_login(
        settings.hub.tls_port, build_ca_certificate(data_directory), username, site + name
    )


@pytest.fixture(scope="module")
def hub(tmp_path_factory):
    require_program("mosquitto")
    settings = create_hub(tmp_path_factory.mktemp("hub"))
    with MosquittoProcess(settings):
        yield settings


@pytest.fixture
def stopped_hub(tmp_path):
    require_program("mosquitto")
    return create_hub(tmp_path)


def test_missing_or_wrong_password_is_refused_on_both_ports(hub):
    for login in (build_account_login(hub, "puli", "roof"), build_hub_login(hub)):
        assert is_login_accepted(login)
        assert not is_login_accepted(replace(login, password="wrong"))
        assert not is_login_accepted(replace(login, password=None))
        assert not is_login_accepted(replace(login, username=None, password=None))


@pytest.mark.parametrize(("site", "name"), [spec[:2] for spec in ACCOUNT_SPECS[:5]])
def test_node_publishes_only_to_own_topics(hub, site, name):
    own_topics = [build_node_topic(site, name, "readings"), build_node_topic(site, name, "status")]
    other_topics = [build_node_topic(*spec[:2], "readings") for spec in ACCOUNT_SPECS]
    forbidden = {
        *other_topics,
        build_node_topic(site, name, "confirm"),
        f"hazecut/{site}/alerts",
    } - set(own_topics)
    with (
        RecordingClient(build_hub_login(hub)).subscribe("hazecut/#") as processor,
        RecordingClient(build_account_login(hub, site, name), v5=True) as node,
    ):
        assert {str(node.publish(topic)) for topic in forbidden} == {"Not authorized"}
        assert {str(node.publish(topic)) for topic in own_topics} == {"Success"}
        assert [topic for topic, _ in processor.wait_for_messages(2)] == own_topics


@pytest.mark.parametrize(
    ("name", "expected_topics"),
    [("roof", ["puli/roof/confirm"]), ("press", ["puli/boundaries", "puli/alerts"])],
)
def test_account_reads_only_own_topics(hub, name, expected_topics):
    forbidden_topics = [
        "puli/school/confirm",
        "ren'ai/roof/confirm",
        "ren'ai/alerts",
        "puli/roof/readings",
    ]
    readable_topics = {"puli/roof/confirm", "puli/boundaries", "puli/alerts"}
    with (
        RecordingClient(build_account_login(hub, "puli", name)).subscribe("#") as client,
        RecordingClient(build_hub_login(hub)) as processor,
    ):
        for topic in [*forbidden_topics, *readable_topics - {*expected_topics}, *expected_topics]:
            processor.publish(f"hazecut/{topic}")
        assert [topic for topic, _ in client.wait_for_messages(len(expected_topics))] == [
            f"hazecut/{t}" for t in expected_topics
        ]


def test_device_publishes_only_readings_and_subscriber_nothing(hub):
    with RecordingClient(build_account_login(hub, "puli", "tasmota"), v5=True) as device:
        assert not device.publish("hazecut/puli/tasmota/readings").is_failure
        assert device.publish("hazecut/puli/roof/readings").is_failure
    with RecordingClient(build_account_login(hub, "puli", "press"), v5=True) as subscriber:
        assert subscriber.publish("hazecut/puli/press/readings").is_failure
        assert subscriber.publish("hazecut/puli/boundaries").is_failure


def test_duplicate_client_id_does_not_disconnect_hub(hub):
    with (
        RecordingClient(build_hub_login(hub), "same").subscribe("hazecut/#") as processor,
        RecordingClient(build_account_login(hub, "puli", "tasmota"), "same") as device,
    ):
        device.publish("hazecut/puli/tasmota/readings")
        assert processor.wait_for_messages(1)


def test_packet_limit_fits_max_payload_under_longest_topic(hub):
    topic = build_node_topic(LONGEST_NAME, LONGEST_NAME, "readings")
    with (
        RecordingClient(build_hub_login(hub)).subscribe(topic) as processor,
        RecordingClient(build_account_login(hub, LONGEST_NAME, LONGEST_NAME)) as node,
    ):
        node.publish(topic, bytes(MAX_PAYLOAD_BYTES))
        assert len(processor.wait_for_messages(1)[0][1]) == MAX_PAYLOAD_BYTES
        assert node.publish(topic, bytes(MAX_PAYLOAD_BYTES + 1024)) is None


def test_hub_is_verified_by_ca_and_host_name(hub, tmp_path):
    with pytest.raises(ssl.SSLCertVerificationError):
        RecordingClient(build_tls_login(hub.hub.tls_port, build_ca_certificate(tmp_path)))
    with pytest.raises(ssl.SSLCertVerificationError, match="mismatch"):
        RecordingClient(replace(build_account_login(hub, "puli", "roof"), host="localhost"))


def test_certificate_covers_former_addresses(stopped_hub):
    renamed = msgspec.structs.replace(stopped_hub.hub, address="localhost")
    login = build_account_login(stopped_hub, "puli", "roof")
    with MosquittoProcess(msgspec.structs.replace(stopped_hub, hub=renamed)):
        assert is_login_accepted(login)
        assert is_login_accepted(replace(login, host="localhost"))


def test_certificates_are_valid_from_1970_to_9999(hub):
    pem = build_ca_certificate(hub.hub.data) + build_hub_pem(hub.hub.data, ["hub.example.org"])
    authority, certificate = x509.load_pem_x509_certificates(pem)
    for each in (authority, certificate):
        each.verify_directly_issued_by(authority)
        assert each.not_valid_before_utc == datetime(1970, 1, 1, tzinfo=UTC)
        assert each.not_valid_after_utc.year == 9999


def test_reload_disconnects_revoked_node_and_accepts_new_one(stopped_hub):
    hub, data_directory = stopped_hub, stopped_hub.hub.data
    with (
        MosquittoProcess(hub),
        RecordingClient(build_hub_login(hub)).subscribe("hazecut/#") as processor,
        RecordingClient(build_account_login(hub, "puli", "roof")) as revoked_node,
        RecordingClient(build_account_login(hub, "ren'ai", "roof")) as same_name_node,
    ):
        accounts = read_accounts(data_directory)
        accounts["puli", "roof"] = msgspec.structs.replace(accounts["puli", "roof"], revoked=True)
        accounts["puli", "new"] = create_account("puli", "new", "node")
        write_accounts(data_directory, accounts)
        assert reload_mosquitto_config(hub)

        assert revoked_node.publish("hazecut/puli/roof/readings") is None
        assert not is_login_accepted(build_account_login(hub, "puli", "roof"))
        assert is_login_accepted(build_account_login(hub, "puli", "new"))
        same_name_node.publish("hazecut/ren'ai/roof/readings")
        assert processor.wait_for_messages(1) == [("hazecut/ren'ai/roof/readings", b"{}")]
    assert read_revoked_nodes(data_directory) == {("puli", "roof")}
    assert not reload_mosquitto_config(hub)


def test_reload_ignored_by_running_broker_is_an_error(stopped_hub, monkeypatch):
    monkeypatch.setattr("hazecut_broker.mosquitto.config._MAX_RELOAD_ATTEMPTS", 1)
    with EmbeddedBroker(stopped_hub.hub.broker_port):
        with pytest.raises(HazecutError, match="not applied"):
            reload_mosquitto_config(stopped_hub)
        with pytest.raises(HazecutError, match="broker_port"), MosquittoProcess(stopped_hub):
            pass


def test_queued_readings_survive_mosquitto_restart(stopped_hub):
    hub, payloads = stopped_hub, [str(number).encode() for number in range(7500)]
    topic = "hazecut/puli/tasmota/readings"
    with MosquittoProcess(hub):
        with RecordingClient(
            build_hub_login(hub), "processor", persistent_session=True
        ) as processor:
            processor.subscribe(topic)
        with RecordingClient(build_account_login(hub, "puli", "tasmota")) as device:
            device.publish_many(topic, payloads)
    with (
        MosquittoProcess(hub),
        RecordingClient(build_hub_login(hub), "processor", persistent_session=True) as processor,
    ):
        assert [payload for _, payload in processor.wait_for_messages(len(payloads))] == payloads


def test_mosquitto_is_unprivileged_and_restarts_after_kill(stopped_hub):
    with MosquittoProcess(stopped_hub) as broker:
        pid = broker.pid
        assert Path(f"/proc/{pid}").stat().st_uid != 0
        os.kill(pid, signal.SIGKILL)
        wait_until(lambda: broker.pid != pid and is_listening(stopped_hub.hub.tls_port))
        assert reload_mosquitto_config(stopped_hub)
    assert not is_listening(stopped_hub.hub.tls_port)


def test_files_have_mode_0600_and_no_plaintext_password(hub):
    files = [path for path in hub.hub.data.rglob("*") if path.is_file() and path.suffix != ".lock"]
    assert {path.stat().st_mode & 0o777 for path in files} == {0o600}
    assert not any(b"puliroof" in path.read_bytes() for path in files)


def test_only_tls_port_listens_beyond_loopback(tmp_path):
    hub = Hub(data=tmp_path, address="hub.example.org")
    settings = Settings(hub=hub, sites=(Site(name="puli", centre=(24, 121)),))
    write_mosquitto_files(settings)
    lines = (get_mosquitto_directory(settings) / "mosquitto.conf").read_text().splitlines()
    listeners = [line.split()[1:] for line in lines if line.startswith("listener")]
    assert listeners == [["1883", "127.0.0.1"], ["8883"]]


@pytest.mark.parametrize(
    ("content", "message"),
    [('{"version": 2, "people": []}', "upgrade hazecut"), ('{"version": 1, "acc', "damaged")],
)
def test_newer_or_corrupt_accounts_file_is_rejected(tmp_path, content, message):
    (tmp_path / "accounts.json").write_text(content)
    with pytest.raises(HazecutError, match=message):
        read_accounts(tmp_path)


def test_root_cannot_lock_directory_of_another_user(tmp_path, monkeypatch):
    if os.geteuid() == 0:
        os.chown(tmp_path, 65534, 65534)
    monkeypatch.setattr(os, "geteuid", lambda: 0)
    with pytest.raises(HazecutError, match="sudo -u"):
        lock_accounts(tmp_path)
