"""`hazecut stations`."""

import re
from dataclasses import replace
from pathlib import Path
from typing import Annotated

import typer

from hazecut.cli import reading_options as reading
from hazecut.progress import show_progress

_BASE_HELP = (
    "kmeans++, kmeans, em, canopy, farthest-first, single, complete, average, mean or centroid."
)


def stations(
    files: reading.Files,
    out: Annotated[Path, typer.Option(metavar="DIR", help="Where stations.csv goes.")],
    k: Annotated[
        int | None,
        typer.Option("-k", min=2, help="Clusters. By default a tenth of the stations, 2 to 10."),
    ] = None,
    pollutants: Annotated[
        str | None, typer.Option(metavar="A,B", help="By default those that most stations have.")
    ] = None,
    base: Annotated[str, typer.Option(metavar="NAME", help=_BASE_HELP)] = "kmeans++",
    seed: Annotated[int, typer.Option(min=0, max=2**32 - 1)] = 0,
    sensors: reading.Sensors = None,
    aliases: reading.Aliases = None,
    timezone: reading.Timezone = None,
    columns: reading.Columns = None,
    date_order: reading.DateOrder = None,
    decimal: reading.Decimal = None,
    encoding: reading.Encoding = None,
    stamps: reading.Stamps = None,
) -> None:
    """Cluster stations by their daily means of several pollutants (MV-MTC)."""
    from hazecut.station_clusters import summarize_clusters, write_clusters
    from hazecut_batch.stations.daily_means import POLLUTANTS, compute_daily_means
    from hazecut_batch.stations.pipeline import cluster_stations

    options = reading.build_read_options(timezone, columns, date_order, decimal, encoding, stamps)
    readings = reading.read_readings(
        files, replace(options, quantities=POLLUTANTS), sensors, aliases
    )
    reading.print_to_stderr(readings.format_report())
    requested = re.sub(r"[\s._]", "", pollutants or "").lower().split(",")
    with show_progress("Clustering"):
        daily = compute_daily_means(readings.table, readings.timezone)
        clusters = cluster_stations(
            daily,
            list(filter(None, requested)),
            k=k,
            base=base.lower(),
            seed=seed,
            locations=readings.locations,
        )
    write_clusters(
        out, clusters, {"base": base.lower(), "seed": seed, "timezone": readings.timezone}
    )
    unused = [name for name in daily.columns[2:] if name not in clusters.pollutants]
    if unused and not pollutants:
        print(f"Too few stations also have {', '.join(unused)}; --pollutants chooses otherwise.")
    print("\n".join(summarize_clusters(clusters)))
    print(f"Wrote {out / 'stations.csv'} and {out / 'stations.json'}.")
