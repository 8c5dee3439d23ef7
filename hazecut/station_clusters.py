"""Write and summarize the result of `hazecut stations`."""

import json
from pathlib import Path

from hazecut_core.atomic_files import write_atomically
from hazecut_core.formatting import format_count, format_list
from hazecut_core.model.results import StationClusters
from hazecut_core.spreadsheet import write_csv

FORMAT_VERSION = 1


def write_clusters(directory: Path, clusters: StationClusters, settings: dict[str, object]) -> None:
    """Write stations.csv, and stations.json with `settings`, to `directory`."""
    record = {name: value for name, value in vars(clusters).items() if name != "stations"}
    with (
        write_atomically(directory / "stations.csv") as table,
        write_atomically(directory / "stations.json") as metadata,
    ):
        write_csv(clusters.stations, table)
        text = json.dumps(
            {"format": FORMAT_VERSION} | settings | record, indent=2, ensure_ascii=False
        )
        metadata.write_text(f"{text}\n", encoding="utf-8")


def summarize_clusters(clusters: StationClusters) -> list[str]:
    """Return lines with the sizes and SSE of `clusters`, and the excluded stations."""
    table, excluded = clusters.stations, list(clusters.left_out)
    lines = [f"{len(table):,} stations by {', '.join(clusters.pollutants)}, with k = {clusters.k}:"]
    for label in ("mvmtc", "cluster"):
        sizes = ", ".join(map(str, table[label].value_counts().sort(label)["count"]))
        lines.append(f"  {label}: {sizes} stations, cleanest first; SSE {clusters.sse[label]:.1f}")
    if excluded:
        names = format_list(excluded, len(excluded))
        lines.append(
            f"Left out for too few days, {format_count(len(excluded), 'station')}: {names}"
        )
    return lines
