"""The shipped files against their source and against Grafana's published models."""

import json
import re
import typing
import warnings
from enum import Enum
from pathlib import Path

import pytest

from hazecut_view.grafana.provisioning import build_provisioning_files

# The SDK recommends its v2 dashboards. Ours use the classic model.
with warnings.catch_warnings(action="ignore", category=DeprecationWarning):
    from grafana_foundation_sdk.cog.encoder import JSONEncoder
    from grafana_foundation_sdk.cog.plugins import register_default_plugins
    from grafana_foundation_sdk.models import alerting, dashboard, expr, units

DEPLOY = Path(__file__).parents[2] / "deploy"
FILES = {path: json.loads(text) for path, text in build_provisioning_files().items()}
RULES = FILES["provisioning/alerting/hazecut.yaml"]["groups"][0]["rules"]

register_default_plugins()


def collect_leaves(value, path=""):
    if not isinstance(value, dict | list):
        return {(path, value)}
    items = value.items() if isinstance(value, dict) else enumerate(value)
    return {leaf for key, item in items for leaf in collect_leaves(item, f"{path}/{key}")}


def find_invalid_choices(value):
    """List the values that their field's Enum or Literal type does not allow."""
    if isinstance(value, list):
        return [invalid for item in value for invalid in find_invalid_choices(item)]
    if not hasattr(value, "to_json"):
        return []
    invalid = []
    for name, hint in typing.get_type_hints(type(value)).items():
        attribute = getattr(value, name)
        allowed = list_choices(hint)
        values = attribute if isinstance(attribute, list) else [attribute]
        invalid += [
            choice for choice in values if allowed and choice is not None and choice not in allowed
        ]
        invalid += find_invalid_choices(attribute)
    return invalid


def list_choices(hint):
    if isinstance(hint, type) and issubclass(hint, Enum):
        return [member.value for member in hint]
    if typing.get_origin(hint) is typing.Literal:
        return list(typing.get_args(hint))
    return [choice for part in typing.get_args(hint) for choice in list_choices(part)]


def find_mismatches(model, values):
    """List unknown keys, which `model` drops on a round trip, and invalid choices."""
    loaded = model.from_json(values)
    retained_leaves = collect_leaves(json.loads(JSONEncoder().encode(loaded)))
    return [path for path, _ in collect_leaves(values) - retained_leaves] + find_invalid_choices(
        loaded
    )


def test_shipped_files_match_generated_files():
    directory = DEPLOY / "grafana"
    shipped = [path for path in directory.rglob("*") if path.is_file()]
    assert {
        path.relative_to(directory).as_posix(): path.read_text() for path in shipped
    } == build_provisioning_files()


@pytest.mark.parametrize("name", ["now", "episodes", "fleet", "sensor", "forecast"])
def test_dashboard_matches_sdk_model(name):
    values = FILES[f"dashboards/{name}.json"]
    assert find_mismatches(dashboard.Dashboard, values) == []
    for panel in dashboard.Dashboard.from_json(values).panels:
        assert hasattr(panel.options, "to_json"), f"{panel.type_val} is no known panel"
    used_units = {value for path, value in collect_leaves(values) if path.endswith("/unit")}
    assert used_units <= {value for value in vars(units).values() if isinstance(value, str)}


def test_model_check_detects_invalid_key_and_choice():
    text = build_provisioning_files()["dashboards/episodes.json"]
    invalid = json.loads(text.replace("mergeValues", "merge", 1).replace('"right"', '"east"'))
    assert find_mismatches(dashboard.Dashboard, invalid) == ["/panels/0/options/merge", "east"]


@pytest.mark.parametrize("rule", RULES, ids=lambda rule: rule["uid"])
def test_alert_rule_matches_sdk_model(rule):
    assert find_mismatches(alerting.Rule, rule) == []
    _, reduced, compared = (step["model"] for step in rule["data"])
    assert (
        find_mismatches(expr.TypeReduce, reduced) + find_mismatches(expr.TypeThreshold, compared)
        == []
    )
    assert rule["condition"] == compared["refId"]


@pytest.mark.parametrize("rule", RULES, ids=lambda rule: rule["uid"])
def test_dollar_signs_are_escaped_only_in_labels(rule):
    assert re.findall(r"\$+", str(rule["labels"])) == ["$$"]
    assert set(re.findall(r"\$+", str([rule["annotations"], rule["data"]]))) == {"$"}


def test_compose_defines_referenced_variables_and_paths():
    compose = (DEPLOY / "compose.yaml").read_text()
    variables = re.findall(
        r"\$(\w+)", build_provisioning_files()["provisioning/datasources/hazecut.yaml"]
    )
    directory = FILES["provisioning/dashboards/hazecut.yaml"]["providers"][0]["options"]["path"]
    assert len(variables) == 3
    assert [name for name in [*variables, directory] if name not in compose] == []
