"""Validate site names."""

from hazecut_core.errors import HazecutError
from hazecut_core.model.wire import NAME_RULE, is_valid_name


def check_site_name(name: str) -> None:
    """Raise `HazecutError` unless `name` is valid as a level of an MQTT topic."""
    if not is_valid_name(name):
        raise HazecutError(f"{name!r} cannot name a site: use {NAME_RULE}")
