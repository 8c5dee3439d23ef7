"""Detect from the nodes' own times that the hub's clock is behind."""

from collections.abc import Sequence
from statistics import median_low

from hazecut_core.storage.queries.node_health import is_silent
from hazecut_stream.ingest.nodes import Node


def describe_clock_problem(nodes: Sequence[Node], now: float) -> str:
    """Return the problem if the times of `nodes` show that `now` is behind, else ""."""
    ahead = {
        node
        for node in nodes
        if node.lead_seconds and not is_silent(abs(now - node.last_ahead), node.interval)
    }
    if not ahead:
        return ""
    others = [
        node
        for node in nodes
        if node not in ahead and not is_silent(abs(now - node.last_reading), node.interval)
    ]
    # A reading that was stamped on arrival agrees with the hub's clock whatever that says.
    agreeing_count = sum(not node.last_stamp_ms for node in others)
    if len(ahead) < agreeing_count or (len(ahead) == 1 and others):
        return ""
    minutes = median_low(node.lead_seconds for node in ahead) / 60
    return (
        f"the hub's clock is {minutes:.0f} minutes behind that of {len(ahead)} of "
        f"{len(ahead) + len(others)} reporting nodes, whose readings are held and raise no "
        "alerts: set the hub's clock, or theirs if the hub's is right"
    )
