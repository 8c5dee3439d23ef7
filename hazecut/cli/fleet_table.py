"""Print the health of nodes, as a table or as CSV."""

import sys
from collections.abc import Sequence

import polars as pl
from rich.cells import cell_len, set_cell_size

from hazecut.fleet_health import format_age, format_note, format_state_counts
from hazecut_core.model.columns import to_datetime
from hazecut_core.spreadsheet import write_csv
from hazecut_core.storage.queries.node_health import NodeHealth


def print_csv(nodes: Sequence[NodeHealth]) -> None:
    """Print one CSV row for each of `nodes`."""
    columns = [name for name in NodeHealth._fields if name != "record"]
    rows = [[getattr(node, name) for name in columns] for node in nodes]
    table = pl.DataFrame(rows, columns, orient="row", infer_schema_length=None)
    write_csv(table.with_columns(to_datetime("last_reading")), sys.stdout.buffer)


def print_table(nodes: Sequence[NodeHealth], now: float) -> None:
    """Print `nodes` in aligned columns, with ages relative to `now` (Unix seconds)."""
    if not nodes:
        print("There are no nodes yet. Add one: hazecut node add NAME --lat DEG --lon DEG")
        return
    rows = [("site", "name", "kind", "state", "last reading", "backlog", "position", "note")]
    for node in nodes:
        age = "" if node.last_reading is None else format_age(now - node.last_reading)
        position = "" if node.lat is None else f"{node.lat},{node.lon}"
        rows.append((*node[:4], age, str(node.backlog or ""), position, format_note(node)))
    widths = [max(map(cell_len, column)) for column in zip(*rows, strict=True)]
    for row in rows:
        print("  ".join(map(set_cell_size, row, widths)).rstrip())
    print(f"\n{format_state_counts(nodes)}")
