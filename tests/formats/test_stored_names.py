"""Pin the encoded field names of every stored struct.

To rename a Python field, keep its encoded name with `msgspec.field(name=...)`. To add a field, give
it a default and list it here. Removing or changing a listed name needs a migration.
"""

import importlib
import pkgutil

import msgspec
import pytest

from hazecut_core.model.locations import Area, Location
from hazecut_core.model.results import EpisodeType

PACKAGES = ("hazecut_core", "hazecut_stream", "hazecut_broker", "hazecut.backup")

# Class names are not stored, so a struct is identified by its set of encoded names.
ENCODED_NAMES = {
    "account": "site name kind password_hash address revoked topics fields via",
    "accounts file": "version accounts",
    "backup manifest": "version begun sites readings",
    "checkpoint": "last_time usual_sensors roster checks detector calibration calibration_steps",
    "checkpoint: calibration": "day pending references statistics fits",
    "checkpoint: calibration fit": "time sensor reference status hours discarded_hours model",
    "checkpoint: calibration statistics": "sensors sums statuses network_model network_status",
    "checkpoint: detector": "name shape next_time hours total recent memory",
    "checkpoint: sensor index": "fortnight members heard",
    "config hash: analysis settings": "detector sensitivity min_episode_hours checks gridding "
    "levels humidity_correction corrections correction window_hours threshold sb_a sb_b",
    "config hash: correction": "slope offset channel",
    "config hash: dated correction": "slope offset channel sensors since until",
    "forecast skill": "horizon_hours count mae persistence_mae yesterday_mae mae_ratio coverage",
    "nightly run": "seed last_number notes typing_notes indices stations",
    "open alert": "id kind time title sensors titles",
    "outbox: message": "recipient id site kind written_at title body",
    "outbox: delivery progress": "is_done sent_part_count text_hash error failing_since not_before "
    "is_superseded",
    "rule state": "latest hours air boundaries early local silence suspicion clock routing digests "
    "disk forecast scopes",
    "rule state: scope": "hours air boundaries early local silence suspicion clock routing digests "
    "disk forecast",
    "rule state: disk": "raised_at",
    "rule state: forecast": "likely_times",
    "rule state: alert": "site kind time raised_at key headline lines facts translations language",
    "rule state: boundary": "announced",
    "rule state: clock": "has_problem",
    "rule state: digest": "sent headlines translations",
    "rule state: early warning": "warning rests_until last_warned",
    "rule state: exceedance": "since peak spot told_worst told_mean last_seen alert_hour "
    "high_sensors",
    "rule state: exceedance rule": "spell spoken_of",
    "rule state: local smoke": "history high_hours last_key",
    "rule state: local smoke alert": "sensor raised_at pm25 last_seen open_alert",
    "rule state: router": "held last_raised",
    "rule state: silence": "nodes reported dark_since turning_since back_at",
    "rule state: suspect sensor": "faults counted_until local_hour_counts",
}
# An `array_like` struct stores positions, not names. These may be renamed, but not reordered.
ARRAY_FIELDS = {
    "since last_time hour_count flag is_reported",
    "time mean level coordinates unhealthy_fraction max_sensor_pm25",
}
DATACLASS_FIELDS = {
    Area: "centre size_km cells",
    EpisodeType: "number name description episodes hours mean_pm25 gei field reach by_hour "
    "by_month level_weight",
    Location: "sensor lat lon since role name",
}


@pytest.fixture(scope="module")
def structs():
    modules = [
        importlib.import_module(module.name)
        for package in map(importlib.import_module, PACKAGES)
        for module in pkgutil.walk_packages(package.__path__, f"{package.__name__}.")
    ]
    return {
        value
        for module in modules
        for value in vars(module).values()
        if isinstance(value, type) and issubclass(value, msgspec.Struct)
    } - {msgspec.Struct}


@pytest.mark.parametrize("description", ENCODED_NAMES)
def test_struct_keeps_encoded_names(structs, description):
    expected = set(ENCODED_NAMES[description].split())
    closest = min(structs, key=lambda struct: len(expected ^ set(struct.__struct_encode_fields__)))
    assert set(closest.__struct_encode_fields__) == expected, f"closest struct: {closest}"
    assert not closest.__struct_config__.array_like


def test_array_like_structs_keep_field_order(structs):
    actual = {
        " ".join(struct.__struct_fields__)
        for struct in structs
        if struct.__struct_config__.array_like
    }
    assert actual == ARRAY_FIELDS


@pytest.mark.parametrize("dataclass", DATACLASS_FIELDS)
def test_dataclass_keeps_encoded_names(dataclass):
    assert list(dataclass.__dataclass_fields__) == DATACLASS_FIELDS[dataclass].split()
