"""Read and summarize the health of a hub's nodes, for `node list` and `doctor`."""

import re
from collections import Counter
from collections.abc import Sequence

from hazecut_broker.accounts import read_accounts
from hazecut_broker.mosquitto.denials import read_denied_topics
from hazecut_core.config.settings import Settings, Site
from hazecut_core.model.time import DAY, HOUR
from hazecut_core.storage.factory import open_store
from hazecut_core.storage.queries.node_health import STATES, NodeHealth, list_node_health

DENIED_NOTE = "may not publish to"

_MAX_LISTED_TOPICS = 3


def read_fleet_health(settings: Settings, sites: Sequence[Site], now: float) -> list[NodeHealth]:
    """Return the health of each node of `sites` at `now` (Unix seconds), worst first per site."""
    accounts = read_accounts(settings.hub.data)
    denied = read_denied_topics(settings, accounts, now)
    nodes = []
    with open_store(settings) as store:
        for site in sites:
            site_nodes = [
                _add_denied_topics(node, denied.get((site.name, node.name), []))
                for node in list_node_health(store, site, accounts, now)
            ]
            nodes += sorted(site_nodes, key=lambda node: STATES.index(node.state))
    return nodes


def _add_denied_topics(node: NodeHealth, topics: list[str]) -> NodeHealth:
    """Most firmware also tries topics of no use to the hub, so a node with readings stays ok."""
    if not topics or node.state == "revoked":
        return node
    # Those that probably carry readings come first.
    topics = sorted(topics, key=lambda topic: not re.search(r"SENSOR$|readings|pm|/up$", topic))
    listed = ", ".join(topics[:_MAX_LISTED_TOPICS]) + ", ..." * (len(topics) > _MAX_LISTED_TOPICS)
    note = "; ".join(filter(None, [f"{DENIED_NOTE} {listed}", node.note]))
    is_blocked = node.state in ("never heard", "silent", "imported")
    return node._replace(state="faulty" if is_blocked else node.state, note=note)


def format_note(node: NodeHealth) -> str:
    """Return the note of `node` without terminal escape codes."""
    return "".join(filter(str.isprintable, node.note))


def format_state_counts(nodes: Sequence[NodeHealth]) -> str:
    """Count `nodes` by state, as in "1 silent, 12 ok"."""
    counts = Counter(node.state for node in nodes)
    return ", ".join(f"{count} {state}" for state, count in counts.items())


def format_age(seconds: float) -> str:
    """Format an age of `seconds` in the largest unit with a count of 2 or more, as in "5 h ago"."""
    for unit_seconds, unit_name in ((DAY, "days"), (HOUR, "h"), (60, "min")):
        if seconds >= 2 * unit_seconds:
            return f"{seconds // unit_seconds:.0f} {unit_name} ago"
    return f"{max(seconds, 0):.0f} s ago"
