"""Loading and validation of `hazecut.toml`."""

import pytest

from hazecut_core.config.loading import load_settings
from hazecut_core.errors import HazecutError

VALID_SETTINGS = """\
[hub]
data = "data"
[[site]]
name = "Kraków"
centre = [50.06, 19.94]
size_km = 12.5
timezone = "Europe/Warsaw"
"""


@pytest.fixture
def load_text(tmp_path):
    def load_text(text, encoding="utf-8"):
        (tmp_path / "hazecut.toml").write_bytes(text.encode(encoding))
        return load_settings(tmp_path / "hazecut.toml")

    return load_text


def test_paths_are_relative_to_the_file(load_text, tmp_path):
    settings = load_text(VALID_SETTINGS)
    assert settings.hub.data == tmp_path / "data"
    assert settings.get_site(None).sensors == tmp_path / "sensors.csv"
    assert settings.get_site("Kraków").area.size_km == 12.5


@pytest.mark.parametrize(
    ("text", "encoding"),
    [
        (VALID_SETTINGS.replace("\n", "\r\n"), "utf-8-sig"),
        (VALID_SETTINGS.replace("size_km", "Size-KM").replace("[hub]", "[HUB]"), "utf-8"),
        (VALID_SETTINGS.replace("[[site]]", "[site]").replace("12.5", '"12.5"'), "utf-8"),
    ],
)
def test_bom_crlf_key_case_and_quoted_numbers_are_normalized(load_text, text, encoding):
    assert load_text(text, encoding) == load_text(VALID_SETTINGS)


@pytest.mark.parametrize("encoding", ["utf-16", "cp1252"])
def test_other_encodings_are_refused(load_text, encoding):
    with pytest.raises(HazecutError, match="save it as UTF-8"):
        load_text(VALID_SETTINGS, encoding)


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("centre", "center", r"unknown key 'center' in \[site\]; did you mean 'centre'"),
        ("size_km = 12.5", "[site.alerts]\nunhealty = 3", "did you mean 'unhealthy'"),
        ("12.5", "12,5", "line 6.*decimal point"),
        ('"Kraków"', "“Kraków”", "straight quotes"),
        ("12.5", "nan", "size_km"),
        ("50.06", "120.97", "centre"),
        ("Europe/Warsaw", "europe/warsow", "did you mean Europe/Warsaw"),
        ("Kraków", "a/b", "cannot name a site"),
        ("Kraków", "x\\\\", "cannot name a site"),
        ("Kraków", "two\\nlines", "cannot name a site"),
        ("Kraków", "", "cannot name a site"),
        ('data = "data"', "data = 3", "hub.data"),
        ('data = "data"', 'store = "http://h:8086"', "database's name"),
        ('data = "data"', 'broker = "localhost:1883"', "broker must be a URL"),
        ("[[site]]", '[[site]]\nname = "Kraków"\ncentre = [1, 1]\n[[site]]', "two sites"),
    ],
)
def test_invalid_setting_error_names_the_cause(load_text, old, new, message):
    with pytest.raises(HazecutError, match=message):
        load_text(VALID_SETTINGS.replace(old, new))
