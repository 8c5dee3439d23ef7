"""`hazecut analyze`."""

import os
from pathlib import Path
from typing import Annotated

import typer

from hazecut.cli import reading_options as reading
from hazecut.cli.area_options import Cells, Center, SiteConfig, SizeKm, parse_center
from hazecut.cli.options import SiteName
from hazecut.cli.period_options import FirstDay, LastDay
from hazecut.progress import show_progress


def analyze(
    files: reading.Files,
    out: Annotated[Path, typer.Option(metavar="DIR", help="The directory to write.")],
    sensors: reading.Sensors = None,
    name: Annotated[
        str | None, typer.Option(metavar="TEXT", help="The town's name, as the report's title.")
    ] = None,
    pollutant: Annotated[
        str, typer.Option(metavar="NAME", help="pm25, pm10, no2, o3, so2 or co.")
    ] = "pm25",
    centre: Center = None,
    size_km: SizeKm = None,
    cells: Cells = None,
    detector: Annotated[
        str | None, typer.Option(metavar="NAME", help="contrast (the default), rs, hd, ed or sb.")
    ] = None,
    sensitivity: Annotated[
        float | None, typer.Option(metavar="X", help="Above 1 finds more boundaries.")
    ] = None,
    types: Annotated[
        int | None, typer.Option(metavar="K", help="How many types. Chosen unless set.")
    ] = None,
    paper: Annotated[
        bool, typer.Option("--paper", help="As published: no checks, inverse distance, HD and HV.")
    ] = False,
    model: Annotated[
        str | None, typer.Option(metavar="NAME", help="A fetched CNN, a .tflite file or none.")
    ] = None,
    seed: Annotated[int, typer.Option(min=0, metavar="N", help="Of the clustering.")] = 0,
    config: SiteConfig = None,
    site_name: SiteName = None,
    first_day: FirstDay = None,
    last_day: LastDay = None,
    alias: reading.Aliases = None,
    timezone: reading.Timezone = None,
    column: reading.Columns = None,
    date_order: reading.DateOrder = None,
    decimal: reading.Decimal = None,
    encoding: reading.Encoding = None,
    stamps: reading.Stamps = None,
) -> None:
    """Turn files into frames, boundaries, episodes, types, events and a report."""
    # Shorten jemalloc's decay time: Polars otherwise retains hundreds of MB of freed memory.
    os.environ.setdefault("_RJEM_MALLOC_CONF", "dirty_decay_ms:150,muzzy_decay_ms:0")

    from concurrent.futures import ThreadPoolExecutor

    from hazecut.analysis.inputs import read_frame_readings
    from hazecut.analysis.options import resolve_options
    from hazecut.analysis.outputs import check_output_directory, hash_files, write_result
    from hazecut.analysis.runner import analyze_readings

    options = resolve_options(
        config,
        site_name,
        centre=parse_center(centre),
        size_km=size_km,
        cells=cells,
        types=types,
        detector=detector,
        sensitivity=sensitivity,
        paper=paper,
        model=model,
        seed=seed,
        pollutant=pollutant,
    )
    read_options = reading.build_read_options(
        timezone, column, date_order, decimal, encoding, stamps
    )
    aliases = reading.parse_pairs("--alias", alias)
    check_output_directory(out)
    with ThreadPoolExecutor(1) as pool, show_progress("Reading"):
        hashes = pool.submit(hash_files, [*files, *filter(None, [sensors, config])])
        readings = read_frame_readings(files, sensors, aliases, read_options, options)
    with show_progress("Analysing"):
        result = analyze_readings(readings, options, first_day, last_day)
        title = name or (options.site.name if options.site else _choose_title(files))
        write_result(result, out, title, hashes.result())
    print("\n".join([*result.summary(), f"Wrote {out}; open {out / 'report.html'}"]))


def _choose_title(files: list[Path]) -> str:
    """Return one file's name, or the directory of several."""
    first = files[0].resolve()
    return first.name.partition(".")[0] if len(files) == 1 else first.parent.name
