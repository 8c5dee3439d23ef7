"""Write the registry's nodes and rejection counts to the store."""

import logging

from hazecut_core.model.time import HOUR
from hazecut_core.storage.base import Store
from hazecut_core.storage.queries.node_records import (
    delete_node_record,
    write_node_records,
    write_rejections,
)
from hazecut_stream.health.node_records import build_node_record
from hazecut_stream.ingest.registry import NodeRegistry

log = logging.getLogger(__name__)


class NodeWriter:
    """Copies what it needs under the registry's lock, and calls the store after releasing it."""

    def __init__(self, store: Store, registry: NodeRegistry) -> None:
        self._store, self._registry = store, registry
        self._deleted: set[tuple[str, str]] = set()  # Site and name of each revoked node.
        self._logged_at: dict[tuple[str, str], float] = {}  # By site and reason.

    def write_site(self, site: str, now: float) -> None:
        """Write the node records and new rejections of `site` at `now`, in Unix seconds."""
        registry = self._registry
        with registry.lock:
            registry.changed_sites.discard(site)
            records = [build_node_record(node, now) for node in registry.list_expected_nodes(site)]
        write_node_records(self._store, site, records, now)
        self._write_rejections(site, now)

    def delete_revoked(self, now: float) -> None:
        """Delete the current records of newly revoked nodes. `now` is Unix seconds."""
        with self._registry.lock:
            self._registry.refresh_revoked()
            revoked = self._registry.revoked
            registered = {(node.site, node.name) for node in self._registry.list_all_nodes()}
        for site, name in (revoked - self._deleted) & registered:
            delete_node_record(self._store, site, name, now)
        self._deleted = revoked

    def _write_rejections(self, site: str, now: float) -> None:
        with self._registry.lock:
            senders = self._registry.list_senders(site)
            counts = {node: node.unreported.copy() for node in senders if node.unreported}
        rows = [(node.name, *item) for node, counter in counts.items() for item in counter.items()]
        if not rows:
            return
        write_rejections(self._store, site, rows, now)
        with self._registry.lock:
            for node, counter in counts.items():
                node.unreported -= counter  # More may have been counted during the write.
        for name, reason, count in rows:
            if abs(now - self._logged_at.get((site, reason), 0)) > HOUR:
                self._logged_at[site, reason] = now
                log.warning("%s: rejected %d from %s: %s", site, count, name, reason)
