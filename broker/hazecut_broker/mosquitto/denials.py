"""Read the topics on which Mosquitto has refused a device's messages, from `filter-log.awk`."""

from hazecut_broker.accounts import Accounts, group_bridged_topics
from hazecut_broker.mosquitto.config import get_mosquitto_directory
from hazecut_core.config.settings import Settings
from hazecut_core.model.time import HOUR
from hazecut_core.model.topics import do_filters_overlap

_MAX_AGE_SECONDS = 2 * HOUR  # A topic is recorded once in each clock hour.


def read_denied_topics(
    settings: Settings, accounts: Accounts, now: float
) -> dict[tuple[str, str], list[str]]:
    """Return the recently denied topics that are still not granted, by site and node name."""
    by_username = {name: account for account in accounts.values() for name in account.usernames}
    denied: dict[tuple[str, str], list[str]] = {}
    for path in sorted(get_mosquitto_directory(settings).glob("denied-?.log")):
        for line in path.read_text("utf-8", "replace").split("\n")[:-1]:
            time, _, rest = line.partition(" ")
            username, _, topic = rest.partition(" ")
            account = by_username.get(username)
            if account and time.isdecimal() and now - int(time) < _MAX_AGE_SECONDS:
                denied.setdefault((account.site, account.name), []).append(topic)
    bridged_topics = group_bridged_topics(accounts)
    for key, topics in denied.items():
        granted = accounts[key].write_topics + bridged_topics.get(key, [])
        topics[:] = [
            topic
            for topic in dict.fromkeys(topics)
            if not any(do_filters_overlap(topic, topic_filter) for topic_filter in granted)
        ]
    return denied
