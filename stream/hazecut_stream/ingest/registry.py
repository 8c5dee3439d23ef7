"""The in-memory registry of every node that has sent a message."""

import threading
import time
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence

import polars as pl
from msgspec.structs import replace

from hazecut_core.model import wire
from hazecut_core.model.columns import to_epoch_seconds
from hazecut_core.model.time import HOUR
from hazecut_core.storage.queries.node_health import NodeAccounts, is_silent
from hazecut_stream.decoders.keys import is_pm25_variant, mentions_particles
from hazecut_stream.decoders.status import Status
from hazecut_stream.ingest.held import HeldReading
from hazecut_stream.ingest.nodes import Node
from hazecut_stream.windowing.site_windows import SiteWindows

MAX_NODES = 5_000  # In one site. Listed and enrolled nodes are admitted beyond it.

_KNOWN_NAMES_TTL_SECONDS = 1
# Counts the messages of senders that were not admitted. No node can have this name.
_UNKNOWN_SENDER = "+"


class NodeRegistry:
    """Hold `lock` to use the registry or its nodes, and never across a store call."""

    def __init__(
        self,
        nodes: Mapping[str, dict[str, Node]],
        windows_by_site: Mapping[str, SiteWindows],
        get_accounts: Callable[[], NodeAccounts],
    ) -> None:
        """`nodes` is keyed by site and node name. `get_accounts` includes the revoked accounts."""
        self.lock = threading.Lock()
        self._nodes, self._windows_by_site = nodes, windows_by_site
        self.get_accounts = get_accounts
        self._unknown_senders = {site: Node(site, _UNKNOWN_SENDER) for site in nodes}
        self._known_names: dict[str, tuple[float, Collection[str]]] = {}  # With an expiry time.
        self.revoked: set[tuple[str, str]] = set()  # Site and node name.
        self.changed_sites: set[str] = set()  # Those whose node records are out of date.
        self.stored_counts = dict.fromkeys(nodes, 0)  # Readings since the start, by site.

    def get_or_create_node(self, site: str, name: str) -> Node | None:
        """Return None if `site` cannot admit a node called `name`."""
        nodes = self._nodes.get(site)
        if nodes is None:
            return None
        if name in nodes:
            return nodes[name]
        if not wire.is_valid_name(name) or (self._is_full(site) and not self._is_known(site, name)):
            return None
        self.changed_sites.add(site)
        return nodes.setdefault(name, Node(site, name))

    def list_all_nodes(self) -> list[Node]:
        return [node for nodes in self._nodes.values() for node in nodes.values()]

    def list_active_nodes(self, site: str) -> list[Node]:
        """List the nodes whose silence matters. In a full `site`, only the known ones."""
        is_full = self._is_full(site)
        return [
            node
            for name, node in self._nodes[site].items()
            if (site, name) not in self.revoked and (not is_full or self._is_known(site, name))
        ]

    def record_rejections(self, node: Node, reasons: Sequence[str], now: float) -> None:
        """Count one rejection of `node` for each of `reasons`, at `now` (Unix seconds)."""
        node.rejected += len(reasons)
        node.unreported.update(reasons)
        node.last_rejected, node.rejection = now, reasons[-1]
        self.changed_sites.add(node.site)

    def reject_unknown_node(self, site: str, name: str, now: float) -> None:
        """Count a message from `name`, which `get_or_create_node` did not admit to `site`."""
        if wire.is_valid_name(name):
            reason = f"not listed or enrolled, and over {MAX_NODES} nodes in one site"
        else:
            reason = "a node's name that is too long or holds a forbidden character"
        if site in self._unknown_senders:
            self.record_rejections(self._unknown_senders[site], [reason], now)

    def record_held(
        self, held: Iterable[HeldReading], released: Mapping[tuple[str, str], int]
    ) -> None:
        """Count the newly `held` readings, and those `released`, keyed by site and node."""
        for reading in held:
            node = self._nodes[reading.site][reading.node]
            node.held += 1
            node.last_held, node.held_reason = reading.received, reading.reason.value
            node.unreported[f"held: {reading.reason.value}"] += 1
            self.changed_sites.add(node.site)
        for (site, name), count in released.items():
            node = self._nodes[site].setdefault(name, Node(site, name))
            node.held = max(0, node.held - count)
            node.last_held = node.lead_seconds = 0.0
            self.changed_sites.add(site)

    def record_missing_pm25(
        self, node: Node, keys: Sequence[str], has_weather: bool, now: float
    ) -> None:
        """Record a message with `keys`, or on the topic in `keys`, and no usable PM2.5."""
        text = ", ".join(keys)
        suggests_particles = node.has_sent_pm25 or mentions_particles(f"{text}, {node.keys}")
        if has_weather and (not suggests_particles or self._is_weather_station(node)):
            self.set_keys(node, "", is_weather_only=True)
            return
        if not keys or (node.is_weather_only and not suggests_particles):
            return
        # Some devices send each quantity in a message of its own.
        is_due = is_silent(now - node.last_pm25, node.interval) or is_pm25_variant(keys[0])
        if is_due and (mentions_particles(text) or not mentions_particles(node.keys)):
            self.set_keys(node, text)

    def set_keys(self, node: Node, keys: str, *, is_weather_only: bool = False) -> None:
        """Set the `keys` that `node` sends in place of PM2.5; "" once it sends PM2.5."""
        if (keys, is_weather_only) != (node.keys, node.is_weather_only):
            node.keys, node.is_weather_only = keys, is_weather_only
            self.changed_sites.add(node.site)

    def update_status(self, node: Node, status: Status) -> None:
        """Apply `status` to `node`. A last will changes only `online`."""
        merged = replace(status, ask=None) if status.online else replace(node.status, online=False)
        if merged != node.status:
            node.status = merged
            self.changed_sites.add(node.site)

    def record_stored_readings(self, rows: pl.DataFrame) -> None:
        """Update counts and last reading times from `rows`, with `site`, `node` and `time`."""
        newest_time = pl.col("time").max().dt.epoch("ms") / 1000
        by_node = rows.group_by("site", "node").agg(newest_time, pl.len())
        for site, name, reading_time, count in by_node.rows():
            self.stored_counts[site] += count
            node = self._nodes[site].get(name)
            if node and reading_time > node.last_reading:
                if not node.intervals.has_full_window or is_silent(
                    reading_time - node.last_reading, 0
                ):
                    self.changed_sites.add(site)
                node.last_reading = reading_time
                node.newest_time = max(node.newest_time, reading_time)

    def discard_future_times(self, now: float) -> None:
        """Clamp times to `now`: those from a clock that ran ahead would hide a node's silence."""
        for node in self.list_all_nodes():
            times = (node.newest_time, node.last_rejected, node.last_held, node.last_pm25)
            if max(times) > now + wire.MAX_AHEAD_SECONDS:
                node.last_reading = min(node.last_reading, now)
                node.newest_time = min(node.newest_time, now)
                node.last_rejected = min(node.last_rejected, now)
                node.last_held = min(node.last_held, now)
                node.last_pm25 = min(node.last_pm25, now)
                node.intervals.last_time = 0.0
                self.changed_sites.add(node.site)

    def record_flags(self, windows: SiteWindows, sensor_hours: pl.DataFrame) -> None:
        """Set each node's flag from the rows of `sensor_hours` for the last hour of `windows`."""
        last_hour = sensor_hours.filter(to_epoch_seconds() >= windows.closed_until - HOUR)
        flags = dict(last_hour.select("sensor", "flag").rows())
        for name, node in self._nodes[windows.site.name].items():
            if node.flag != (flag := flags.get(name, "")):
                node.flag = flag
                self.changed_sites.add(windows.site.name)

    def refresh_revoked(self) -> None:
        """Read the accounts again, and replace `revoked`."""
        self.revoked = {key for key, account in self.get_accounts().items() if account.revoked}

    def list_expected_nodes(self, site: str) -> list[Node]:
        """List the unrevoked nodes of `site`, with a blank one for each listed but unseen name."""
        names = filter(wire.is_valid_name, self._list_located_names(site))
        nodes = {name: Node(site, name) for name in names} | self._nodes[site]
        return [node for name, node in nodes.items() if (site, name) not in self.revoked]

    def list_senders(self, site: str) -> list[Node]:
        """List the nodes of `site`, and the one that counts its unadmitted senders."""
        return [*self._nodes[site].values(), self._unknown_senders[site]]

    def _list_located_names(self, site: str) -> set[str]:
        return {location.sensor for location in self._windows_by_site[site].locations}

    def _is_weather_station(self, node: Node) -> bool:
        locations = self._windows_by_site[node.site].locations
        return any(item.sensor == node.name and item.role == "weather" for item in locations)

    def _is_full(self, site: str) -> bool:
        return len(self._nodes[site]) >= MAX_NODES

    def _is_known(self, site: str, name: str) -> bool:
        expires_at, names = self._known_names.get(site, (0.0, ()))
        if time.monotonic() >= expires_at:
            enrolled = {node for owner, node in self.get_accounts() if owner == site}
            names = enrolled | self._list_located_names(site)
            self._known_names[site] = (time.monotonic() + _KNOWN_NAMES_TTL_SECONDS, names)
        return name in names
