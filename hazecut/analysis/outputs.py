"""Write the output directory of `analyze`."""

import hashlib
import json
import tempfile
from collections.abc import Iterable, Mapping
from concurrent.futures import ThreadPoolExecutor
from importlib.metadata import version
from pathlib import Path
from typing import Any

import msgspec
import numpy as np

from hazecut.analysis.result import TABLE_NAMES, Result
from hazecut.export.conversions import fill_missing_hours
from hazecut_core.analysis.pipeline import VERSION
from hazecut_core.config.alerts import AlertSettings
from hazecut_core.errors import HazecutError
from hazecut_core.model.explanation import PM25_SCALE
from hazecut_core.model.positions import DEFAULT_POSITION_DECIMALS, round_locations
from hazecut_core.model.time import format_iso
from hazecut_core.readers.containers.sources import iter_files
from hazecut_core.spreadsheet import write_csv
from hazecut_view.report import write_report

FORMAT_VERSION = 1
FILE_NAMES = (
    *("frames.npz", "geis.npz"),
    *(f"{name}.csv" for name in TABLE_NAMES),
    *("report.html", "run.json"),
)


def check_output_directory(directory: Path) -> None:
    """Raise if writing to `directory` would replace a file that is not from an earlier run."""
    if directory.exists() and not directory.is_dir():
        raise HazecutError(f"{directory} is a file, and --out must be a directory")
    present = [name for name in FILE_NAMES if (directory / name).exists()]
    if present and not {"frames.npz", "run.json"} & {*present}:
        raise HazecutError(
            f"{directory / present[0]} is not from an earlier run, and would be replaced; "
            "give another --out"
        )


def hash_files(paths: Iterable[Path]) -> dict[str, str]:
    """Return the SHA-256 hex digest of each regular file under `paths`."""
    hashes = {}
    for path, _ in iter_files(paths):
        if path.is_file():  # A pipe can be read only once, by the reader.
            with path.open("rb") as file:
                hashes[str(path)] = hashlib.file_digest(file, "sha256").hexdigest()
    return hashes


def write_result(result: Result, directory: Path, name: str, hashes: Mapping[str, str]) -> None:
    """Stage all files of `result`, then move them to `directory`.

    `name` is the report's title. `hashes` has the inputs' digests, for run.json.
    """
    check_output_directory(directory)
    existing_parent = next(
        path for path in (directory, *directory.absolute().parents) if path.is_dir()
    )
    with tempfile.TemporaryDirectory(prefix=".hazecut-", dir=existing_parent) as temporary:
        staging_directory = Path(temporary)
        with ThreadPoolExecutor(1) as pool:
            future = pool.submit(_write_data, result, staging_directory, hashes)
            write_report(
                staging_directory / "report.html",
                name=name,
                area=result.area,
                locations=result.locations,
                timezone=result.timezone,
                analysis=result.analysis,
                episodes=result.spans,
                typing=result.typing,
                period=result.period,
                alert_settings=_get_alert_settings(result),
                position_decimals=_get_position_decimals(result),
                explanation=result.explanation,
                weather=result.weather,
                pollutant=result.options.pollutant,
                paper=result.options.paper,
                type_count=result.options.types,
            )
            future.result()
        directory.mkdir(parents=True, exist_ok=True)
        for file in FILE_NAMES:
            (staging_directory / file).replace(directory / file)


def _get_position_decimals(result: Result) -> int:
    site = result.options.site
    return site.position_decimals if site else DEFAULT_POSITION_DECIMALS


def _get_alert_settings(result: Result) -> AlertSettings:
    """Return settings under which the report's PM2.5 categories agree with the events."""
    if site := result.options.site:
        return site.alerts
    return AlertSettings(
        unhealthy=(PM25_SCALE if result.options.pollutant else result.scale).unhealthy
    )


def _write_data(result: Result, directory: Path, hashes: Mapping[str, str]) -> None:
    for name in TABLE_NAMES:
        write_csv(getattr(result, name), directory / f"{name}.csv")
    axes: dict[str, Any] = {"lat": result.area.lat, "lon": result.area.lon}
    frames = result.analysis.frames
    arrays: dict[str, Any] = {result.pollutant: result.concentration} | {
        name: fill_missing_hours(frames.time, getattr(frames, name), result.period, 0)
        for name in ("level", "support", "sensors", "score")
    }
    np.savez(directory / "frames.npz", time=result.time, **arrays, **axes)
    spans: dict[str, Any] = {
        end: result.typing.episodes[end].to_numpy() for end in ("start", "end")
    }
    np.savez(directory / "geis.npz", gei=result.geis, **spans, **axes)
    types = [
        {
            "number": each.number,
            "name": each.name,
            "description": each.description,
            "hours": each.hours,
            "level_weight": each.level_weight,
        }
        for each in result.typing.types
    ]
    run = {
        "format": FORMAT_VERSION,
        "version": version("hazecut"),
        "analysis_version": VERSION,
        "settings": {
            **vars(result.area),
            "timezone": result.timezone,
            "start": format_iso(result.period[0]),
            "end": format_iso(result.period[1]),
            "pollutant": result.pollutant,
            "unhealthy": result.scale.unhealthy,
            "paper": result.options.paper,
            "types": result.options.types,
            "model": result.model and str(result.model),
            **msgspec.to_builtins(result.options.settings),
        },
        "seed": result.options.seed,
        "inputs": [{"file": file, "sha256": digest} for file, digest in hashes.items()],
        "locations": msgspec.to_builtins(
            round_locations(result.locations, _get_position_decimals(result))
        ),
        "types": types,
        "indices": result.typing.indices.fill_nan(None).to_dicts(),
        "type_notes": result.typing.notes,
        "summary": result.summary(),
    }
    (directory / "run.json").write_text(json.dumps(run, indent=2) + "\n")
