"""The rule state that release 0.1.0 saved opens with nothing lost."""

import json
import sqlite3
from contextlib import closing

import pytest

from hazecut_core.model.time import HOUR
from hazecut_stream.alerts.engine import RuleEngine
from tests.formats.conftest import release_directory  # noqa: F401
from tests.stream.alerts.scenarios import SITE, Scenario


@pytest.fixture
def released_state(release_directory):  # noqa: F811
    with closing(sqlite3.connect(release_directory / "hub/data/alerts.sqlite")) as database:
        return database.execute("SELECT state FROM watch").fetchone()[0]


def assert_contains(actual, expected):
    """Objects may have gained keys, and arrays trailing items."""
    if isinstance(expected, dict):
        for key, value in expected.items():
            assert_contains(actual[key], value)
    elif isinstance(expected, list):
        for index, value in enumerate(expected):
            assert_contains(actual[index], value)
    else:
        assert actual == expected


def test_every_stored_field_keeps_its_name_and_value(released_state):
    saved = RuleEngine(SITE, [], 0, released_state).save()
    assert_contains(json.loads(saved), json.loads(released_state))


def test_open_exceedance_continues_and_clears(released_state):
    stored = json.loads(released_state)["air"]["spell"]
    scenario = Scenario(start=stored["last_seen"] + HOUR + 120)
    scenario.engine = RuleEngine(SITE, [], scenario.now, released_state)
    (open_alert,) = scenario.engine.get_open_alerts(scenario.now)
    assert (open_alert.id, open_alert.time) == ("puli-unhealthy-20260115T0100Z", stored["since"])
    scenario.close_hours(40, 10, 10)
    assert scenario.kinds == ["cleared"]
