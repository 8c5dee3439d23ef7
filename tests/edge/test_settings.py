"""Loading and validating a node's settings."""

from importlib.metadata import version

import pytest

from hazecut_edge import VERSION
from hazecut_edge.findings import NodeError
from hazecut_edge.settings import BrokerAddress, load_settings

MINIMAL_CONFIG = 'broker = "mqtt://127.0.0.1"\nsite = "puli"\nnode = "台中 1"\ndata = "spool"\n'


def load_config(directory, text, **options):
    (directory / "node.toml").write_bytes(text.encode())
    return load_settings(directory / "node.toml", options)


def test_config_with_bom_and_crlf_loads_and_options_override_it(tmp_path):
    text = "\ufeff" + f'{MINIMAL_CONFIG}interval = 30\nWarm-Up = 5\nmodel = "pms5003t"\n'.replace(
        "\n", "\r\n"
    )
    settings = load_config(tmp_path, text, interval=10)
    assert settings[:8] == (
        *(BrokerAddress("127.0.0.1", 1883), "puli", "台中 1", tmp_path / "spool"),
        *("/dev/serial0", "PMS5003T", 10, 5),
    )


def test_password_comes_from_url_or_environment_and_is_not_printed(tmp_path, monkeypatch):
    settings = load_config(tmp_path, MINIMAL_CONFIG, broker="mqtts://n%401:s%2Fcret@[::1]")
    assert (settings.username, settings.password) == ("n@1", "s/cret")
    assert str(settings.broker) == "mqtts://[::1]:8883"
    monkeypatch.setenv("HAZECUT_PASSWORD", "other")
    assert load_config(tmp_path, f'{MINIMAL_CONFIG}password = "first"').password == "other"


@pytest.mark.parametrize(
    ("line", "options", "expected_error"),
    [
        ("intervall = 5", {}, "did you mean `interval`"),
        ('interval = "5"', {}, "an integer, got '5'"),
        ("interval = true", {}, "an integer, got True"),
        ("password = 1234", {}, "a quoted string, got int$"),
        ("interval = 0", {}, "from 1 to 3600 seconds, got 0"),
        ("warm_up = -1", {}, "negative"),
        ("sleep = true\ninterval = 40", {}, "at least 50"),
        ('model = "SDS011"', {}, "one of PMS7003"),
        ("port = /dev/ttyS0", {}, "line 5"),
        ('ca = "ca.pem"', {}, "mqtts://"),
        ('ca = "ca.pem"', {"broker": "mqtts://127.0.0.1"}, "ca.pem: No such file"),
        ('ca = "node.toml"', {"broker": "mqtts://127.0.0.1"}, "cannot read a certificate"),
        ("", {"broker": "127.0.0.1:1883"}, "must look like"),
        ("", {"broker": "mqtt://127.0.0.1:99999"}, "must look like"),
        ("", {"broker": "mqtt://a..b"}, "must look like"),
        ("", {"node": "a/b"}, "`node` cannot be"),
        ("", {"site": ""}, "`site` is not set"),
    ],
)
def test_invalid_setting_is_named_in_the_error(tmp_path, line, options, expected_error):
    with pytest.raises(NodeError, match=expected_error):
        load_config(tmp_path, MINIMAL_CONFIG + line, **options)


def test_node_version_equals_distribution_version():
    assert version("hazecut") == VERSION
