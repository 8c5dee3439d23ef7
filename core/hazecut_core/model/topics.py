"""The topic filters of third-party devices, shared by the brokers and the stream processor."""

import re
from collections.abc import Iterable
from itertools import zip_longest

from hazecut_core.errors import HazecutError

# How often the running hub reads the accounts, and so how soon a new topic is received.
ACCOUNTS_POLL_SECONDS = 0.1

_RESERVED_FILTERS = ("hazecut/#", "hazecut-ha/#", "homeassistant/device/#", "homeassistant/status")
_LEVEL = r"(\+|[^/+#\x00-\x1f\x7f-\x9f\ud800-\udfff]*)"
_TOPIC_FILTER = re.compile(rf"(?![$\s]|$){_LEVEL}(/{_LEVEL}){{0,30}}(/#)?(?<!\s)")
_MAX_FILTER_LENGTH = 250
_ESPHOME_FILTER = re.compile(r"([^/+]+)/(#|sensor/.*)")


def build_device_filter(site: str, node: str) -> str:
    """Return the filter for every topic below `node`. It excludes `hazecut/<site>/<node>`."""
    return f"hazecut/{site}/{node}/+/#"


def build_discovery_filter(discovery_name: str) -> str:
    """Return the filter for the sensors that the device called `discovery_name` announces."""
    return f"homeassistant/sensor/{discovery_name}/+/config"


def list_discovery_names(node: str, own_filters: Iterable[str]) -> list[str]:
    """List the names under which `node` may announce sensors: its own, and an ESPHome prefix."""
    prefixes = [match[1] for match in map(_ESPHOME_FILTER.fullmatch, own_filters) if match]
    return list(dict.fromkeys([node, *prefixes]))


def do_filters_overlap(first: str, second: str) -> bool:
    """Return whether any topic matches both topic filters."""
    for levels in zip_longest(first.split("/"), second.split("/")):
        if "#" in levels:
            return True
        if None in levels or (levels[0] != levels[1] and "+" not in levels):
            return False
    return True


def check_own_filter(topic_filter: str) -> None:
    """Raise `HazecutError` unless a device may have `topic_filter` as its own."""
    is_valid = len(topic_filter) <= _MAX_FILTER_LENGTH and _TOPIC_FILTER.fullmatch(topic_filter)
    if not is_valid:
        raise HazecutError(
            f"--topic {topic_filter!r} is not the topic filter of one device, "
            "such as tele/tasmota_A1B2C3/SENSOR or porch/#"
        )
    for reserved in _RESERVED_FILTERS:
        if do_filters_overlap(topic_filter, reserved):
            raise HazecutError(
                f"--topic {topic_filter!r} overlaps {reserved}, which the hub uses. "
                "A device needs no --topic to publish below hazecut/SITE/NAME/"
            )
