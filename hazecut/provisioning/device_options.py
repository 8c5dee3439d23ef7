"""Validate and apply a device's own topics, field mapping and bridge login."""

import re
from dataclasses import dataclass

from msgspec.structs import replace

from hazecut_broker.accounts import Account, Accounts
from hazecut_core.errors import HazecutError
from hazecut_core.model.topics import check_own_filter, do_filters_overlap
from hazecut_stream.decoders.mapping import parse_mapping

# A wildcard at the level that identifies the device.
_SHARED_FILTER = re.compile(
    r"(tele|zigbee2mqtt|airgradient(/readings)?|v3/[^/]+(/devices)?|application/[^/]+(/device)?)"
    r"/(#|\+(/SENSOR|/up|/event/.*|/#)?)"
)


@dataclass(frozen=True)
class DeviceOptions:
    """None keeps an account's value, and `""` among `topics` or `fields` clears them."""

    topics: list[str] | None = None
    fields: list[str] | None = None
    via: str | None = None

    def apply_to(self, account: Account, accounts: Accounts) -> Account:
        """Return `account` with these options. `accounts` holds those of every site."""
        if self.fields is not None:
            account = replace(account, fields=tuple(filter(None, self.fields)))
            parse_mapping(account.fields)
        if self.topics is not None:
            own_prefix = f"hazecut/{account.site}/{account.name}/"  # Granted to every device.
            topics = [topic for topic in self.topics if topic and not topic.startswith(own_prefix)]
            account = replace(account, topics=tuple(dict.fromkeys(topics)))
        if self.via is not None:
            account = replace(account, via=self.via)
            bridge = accounts.get((account.site, self.via))
            if self.via and not (bridge and bridge.kind == "device" and not bridge.revoked):
                raise HazecutError(f"--via {self.via!r} is not a device of {account.site}")
        _check_topics(account, accounts)
        return account

    def list_shared_filters(self) -> list[str]:
        """List the `topics` that probably match several devices."""
        return [topic for topic in self.topics or () if _SHARED_FILTER.fullmatch(topic)]


def _check_topics(account: Account, accounts: Accounts) -> None:
    if not account.topics:
        return
    granted = [
        (topic, other)
        for key, other in accounts.items()
        if not other.revoked and key != (account.site, account.name)
        for topic in other.topics
    ]
    for topic in account.topics:
        check_own_filter(topic)
        for other_topic, owner in granted:
            if do_filters_overlap(topic, other_topic):
                raise HazecutError(
                    f"--topic {topic!r} overlaps {other_topic!r} of {owner.name!r} in {owner.site}"
                )
        granted.append((topic, account))
