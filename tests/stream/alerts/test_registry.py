"""The contract that every registered rule keeps."""

from typing import get_args

import msgspec
import pytest

from hazecut_core.config.alerts import SubscriptionKind
from hazecut_stream.alerts.rules.base import Rule
from hazecut_stream.alerts.rules.registry import KIND_POLICIES, RuleSet

RULES = RuleSet().list_rules()


def test_each_imported_rule_is_registered():
    assert {type(rule) for rule in RULES} == set(Rule.__subclasses__())


def test_each_kind_belongs_to_one_rule():
    assert sorted(kind for rule in RULES for kind in rule.KINDS) == sorted(KIND_POLICIES)


def test_subscriptions_match_the_kinds_that_the_settings_accept():
    subscriptions = {policy.subscription for policy in KIND_POLICIES.values()}
    assert subscriptions == set(get_args(SubscriptionKind))


@pytest.mark.parametrize("policy", KIND_POLICIES.values(), ids=KIND_POLICIES)
def test_policy_refers_only_to_registered_kinds(policy):
    assert {*policy.superseded_by, policy.opened_by} <= {*KIND_POLICIES, None}


@pytest.mark.parametrize("rule", RULES, ids=lambda rule: type(rule).__name__)
def test_rule_state_round_trips(rule):
    assert msgspec.json.decode(msgspec.json.encode(rule), type=type(rule)) == rule
