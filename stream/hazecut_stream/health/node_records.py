"""Convert between a `Node` and its stored `NodeRecord`."""

import msgspec

from hazecut_core.analysis.quality.flags import Flag
from hazecut_core.model.time import HOUR
from hazecut_core.model.wire import MAX_INTERVAL_SECONDS
from hazecut_core.storage.base import Store
from hazecut_core.storage.queries.node_health import is_silent
from hazecut_core.storage.queries.node_records import NodeRecord, read_node_records
from hazecut_stream.decoders.status import Status
from hazecut_stream.ingest.nodes import Node

# Copied unchanged, under the same names.
_STATUS_FIELDS = ("version", "clock", "backlog", "sensor_errors", "evicted", "damaged", "problem")
_NODE_FIELDS = (
    *("last_reading", "keys", "rejected", "last_rejected", "rejection"),
    *("held", "last_held", "held_reason"),
)
_WEATHER_ONLY = "weather only"
# These describe the network or the air, not the sensor.
_NON_FAULT_FLAGS = ("", Flag.TOO_FEW_SENSORS.label, Flag.LOCAL.label)


def build_node_record(node: Node, now: float) -> NodeRecord:
    """Summarize the problems of `node` at `now`, in Unix seconds."""
    status = node.status
    is_overdue = is_silent(now - node.last_reading, node.interval)
    is_sending = not is_silent(now - max(node.last_rejected, node.last_held), node.interval)
    absence = "silent" if node.last_reading else "no reading yet"
    held = f"{node.held:.0f} held for `hazecut export held`: {node.held_reason}"
    problems = [  # In order of severity.
        ("no usable reading" if is_sending else absence, is_overdue),
        ("offline", not status.online),
        (status.problem, bool(status.problem)),
        (f"sends no usable pm25 (its keys: {node.keys})", bool(node.keys)),
        (f"last hour: {node.flag}", node.flag not in _NON_FAULT_FLAGS and not node.is_weather_only),
        ("clock not set", status.clock == "unset"),
        (
            f"states an interval of {status.interval:.0f} s, over {MAX_INTERVAL_SECONDS} s",
            status.interval > MAX_INTERVAL_SECONDS,
        ),
        (f"{status.backlog:.0f} readings behind", status.backlog > 0),
        (held, node.held > 0 and now - node.last_held < HOUR),
        (f"rejected: {node.rejection}", now - node.last_rejected < HOUR),
        ("lost readings from its spool", status.evicted + status.damaged > 0),
    ]
    severities = [len(problems) - index for index, (_, applies) in enumerate(problems) if applies]
    details = [text for text, applies in problems if applies] or ["ok"]
    if node.held > 0 and held not in details:
        details.append(held)
    if node.is_weather_only:
        details.append(_WEATHER_ONLY)
    return NodeRecord(
        node.name,
        updated=now,
        online=float(status.online),
        interval=node.interval,
        flag=node.flag,
        trouble=max(severities, default=0),
        summary="; ".join(details),
        **{name: getattr(status, name) for name in _STATUS_FIELDS},
        **{name: getattr(node, name) for name in _NODE_FIELDS},
    )


def load_nodes(store: Store, site: str) -> dict[str, Node]:
    """Restore the nodes of `site` that have sent anything, keyed by name."""
    records = read_node_records(store, site)
    return {name: node for name, record in records.items() if (node := _restore_node(site, record))}


def _restore_node(site: str, record: NodeRecord) -> Node | None:
    values = record._asdict()
    fields = {name: values[name] for name in _NODE_FIELDS if values[name]}
    if not (fields or record.version):
        return None
    status = {name: values[name] for name in _STATUS_FIELDS if values[name] is not None}
    status |= {"online": bool(record.online), "interval": record.interval or 0}
    node = Node(site, record.node, msgspec.convert(status, Status), **fields)
    node.newest_time = node.last_reading
    node.is_weather_only = (record.summary or "").endswith(_WEATHER_ONLY)
    node.has_sent_pm25 = bool(node.last_reading) and not node.is_weather_only
    if node.has_sent_pm25 and not node.keys:
        node.last_pm25 = node.last_reading
    return node
