"""The agent against real brokers."""

import json
from datetime import UTC, datetime, timedelta

import pytest
from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec
from paho.mqtt import subscribe

from hazecut_broker.embedded.server import EmbeddedBroker
from hazecut_edge.agent import Agent
from hazecut_edge.settings import load_settings
from hazecut_edge.spool.queue import Spool
from tests.support.programs import require_program
from tests.support.servers import Mosquitto, find_free_port, wait_until

PEM = serialization.Encoding.PEM


def create_agent(directory, url, **overrides):
    options = {"broker": url, "site": "puli", "node": "n1", "data": directory, "port": "/absent"}
    return Agent(load_settings(None, options | overrides), Spool(directory))


def wait_for_broker_finding(agent):
    def has_finding():
        agent.poll_once()
        return agent.get_findings()["broker"].state != "waiting"

    wait_until(has_finding, poll_interval=0.005)
    return agent.get_findings()["broker"]


def write_certificate(path, host, years_from_now=0):
    """Write to `path` a self-signed certificate for `host`, valid for a year, and its key."""
    key = ec.generate_private_key(ec.SECP256R1())
    name = x509.Name([x509.NameAttribute(x509.NameOID.COMMON_NAME, path.stem)])
    start = datetime.now(UTC) + timedelta(days=365 * years_from_now - 1)
    certificate = (
        x509.CertificateBuilder(name, name, key.public_key(), 1, start, start + timedelta(365))
        .add_extension(x509.SubjectAlternativeName([x509.DNSName(host)]), critical=False)
        .sign(key, hashes.SHA256())
    )
    private_pem = key.private_bytes(
        PEM, serialization.PrivateFormat.PKCS8, serialization.NoEncryption()
    )
    path.write_bytes(certificate.public_bytes(PEM) + private_pem)
    return str(path)


@pytest.mark.parametrize(
    ("host", "years_from_now", "is_trusted", "expected_text"),
    [
        ("localhost", 0, True, "connected"),
        ("localhost", 0, False, "refused the certificate"),
        ("localhost", -3, True, "has expired"),
        # To a stale clock, the certificate is from the future.
        ("localhost", 3, True, "connected"),
        ("localhost", 3, False, "refused the certificate"),
        ("another-hub", 3, True, "Hostname mismatch"),
    ],
)
def test_certificate_is_verified_with_any_system_clock(
    tmp_path, host, years_from_now, is_trusted, expected_text
):
    require_program("mosquitto")
    server_pem = write_certificate(tmp_path / "hub.pem", host, years_from_now)
    ca = (
        server_pem
        if is_trusted
        else write_certificate(tmp_path / "other.pem", host, years_from_now)
    )
    with (
        Mosquitto(tmp_path, f"certfile {server_pem}", f"keyfile {server_pem}") as broker,
        create_agent(tmp_path, f"mqtts://localhost:{broker.port}", ca=ca) as agent,
    ):
        assert expected_text in wait_for_broker_finding(agent).text


def test_tls_mismatch_is_reported(tmp_path, mosquitto):
    server_pem = write_certificate(tmp_path / "hub.pem", "localhost")
    with create_agent(tmp_path, f"mqtts://localhost:{mosquitto.port}", ca=server_pem) as agent:
        assert "TLS" in wait_for_broker_finding(agent).text
    with (
        Mosquitto(tmp_path, f"certfile {server_pem}", f"keyfile {server_pem}") as broker,
        create_agent(tmp_path, broker.url) as agent,
    ):
        assert "mqtts://" in wait_for_broker_finding(agent).text


def test_rejected_login_and_unreachable_broker_are_reported(tmp_path):
    require_program("mosquitto")
    (tmp_path / "passwords").touch()
    with (
        Mosquitto(tmp_path, f"password_file {tmp_path}/passwords") as broker,
        create_agent(tmp_path, broker.url, username="n1", password="hunter2") as agent,
    ):
        finding = wait_for_broker_finding(agent)
    assert "refused this node" in finding.text
    assert "hunter2" not in finding.text
    with create_agent(tmp_path, f"mqtt://127.0.0.1:{find_free_port()}") as agent:
        assert "Connection refused" in wait_for_broker_finding(agent).text


def test_falls_back_to_mqtt_311(tmp_path):
    with (
        EmbeddedBroker(0) as broker,
        create_agent(tmp_path, f"mqtt://127.0.0.1:{broker.port}") as agent,
    ):
        assert wait_for_broker_finding(agent).state == "ok"


def test_retained_status_is_replaced_by_last_will(tmp_path, mosquitto):
    def read_status():
        message = subscribe.simple(
            "hazecut/puli/n1/status", hostname="127.0.0.1", port=mosquitto.port
        )
        return json.loads(message.payload)

    with create_agent(tmp_path, mosquitto.url) as agent:
        wait_for_broker_finding(agent)
        online_status = read_status()
    assert (online_status["online"], online_status["backlog"], online_status["interval"]) == (
        True,
        0,
        60,
    )
    assert "/absent: no such device" in online_status["problem"]
    wait_until(lambda: read_status() == {"v": 1, "online": False})
