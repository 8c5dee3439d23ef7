"""Resolve the kinds, format and paths of an export, and write its files."""

import tempfile
from collections.abc import Sequence
from functools import partial
from pathlib import Path

from hazecut.export.geojson import LAYERS, write_features
from hazecut.export.selection import Selection
from hazecut.export.tables import TABLES, write_table
from hazecut_core.errors import HazecutError

KINDS_BY_FORMAT = {
    "csv": [*TABLES],
    "parquet": [*TABLES],
    "netcdf": ["frames"],
    "geojson": [*LAYERS],
}
SUFFIXES = {"csv": ".csv", "parquet": ".parquet", "netcdf": ".nc", "geojson": ".geojson"}
_PLURALS = {"held": "held readings", "weather": "weather readings"}
_KINDS_WITHOUT_READINGS = {"grid", "stations", "held", "forecasts"}
_COUNT_UNITS = {"netcdf": "hours", "geojson": "features"}


def plan_files(
    kinds: Sequence[str], output_path: Path, file_format: str | None
) -> tuple[str, dict[str, Path]]:
    """Return the format and the path of each kind. Empty `kinds` selects the format's defaults.

    `output_path` is a single file if it has a suffix and is not an existing directory.
    """
    kinds = [kind.lower().replace("_", "-") for kind in kinds]
    is_single_file = bool(output_path.suffix) and not output_path.is_dir()
    if is_single_file:
        file_format = _infer_format(output_path, file_format)
    file_format = file_format or ("geojson" if kinds and kinds[0] in LAYERS else "csv")
    for kind in kinds:
        _check_kind(kind, file_format)
    supported_kinds = KINDS_BY_FORMAT[file_format]
    if not is_single_file:
        kinds = kinds or [kind for kind in supported_kinds if kind != "held"]
        suffix = SUFFIXES[file_format]
        return file_format, {
            kind: output_path / (kind.replace("-", "_") + suffix) for kind in kinds
        }
    if len(kinds) > 1:
        raise HazecutError(
            f"one file holds one kind, not {', '.join(kinds)}; give a directory as --out"
        )
    stem_kind = output_path.stem.replace("_", "-")
    default_kind = stem_kind if stem_kind in supported_kinds else supported_kinds[0]
    return file_format, {kinds[0] if kinds else default_kind: output_path}


def _infer_format(path: Path, requested_format: str | None) -> str:
    candidates = [requested_format] if requested_format else list(SUFFIXES)
    for file_format in candidates:
        if SUFFIXES[file_format] == path.suffix.lower():
            return file_format
    suffixes = ", ".join(SUFFIXES[file_format] for file_format in candidates)
    raise HazecutError(f"--out {path} must be a directory, or a file that ends in {suffixes}")


def _check_kind(kind: str, file_format: str) -> None:
    formats = [name for name, kinds in KINDS_BY_FORMAT.items() if kind in kinds]
    if not formats:
        choices = ", ".join([*TABLES, *LAYERS])
        raise HazecutError(f"{kind!r} cannot be exported; choose from {choices}")
    if file_format not in formats:
        raise HazecutError(f"{kind} can be exported as {' or '.join(formats)}, not {file_format}")


def export_files(selection: Selection, file_format: str, paths: dict[str, Path]) -> list[str]:
    """Write `selection` to `paths`, keyed by kind, and return a status line for each.

    No file is moved to its path until all are written.
    """
    if not selection.has_readings() and paths.keys() - _KINDS_WITHOUT_READINGS:
        raise HazecutError(f"the store has no readings of {selection.site.name} for that period")
    output_directory = next(iter(paths.values())).parent
    output_directory.mkdir(parents=True, exist_ok=True)
    unit = _COUNT_UNITS.get(file_format, "rows")
    with tempfile.TemporaryDirectory(prefix=".hazecut-", dir=output_directory) as staging:
        counts = {
            kind: _write_kind(selection, file_format, kind, Path(staging, kind)) for kind in paths
        }
        lines = []
        for kind, path in paths.items():
            if Path(staging, kind).exists():
                Path(staging, kind).replace(path)
                lines.append(f"Wrote {path}: {kind}, {counts[kind]:,} {unit}")
            else:
                lines.append(f"There are no {_PLURALS.get(kind, kind)} in that period")
    return lines


def _write_kind(selection: Selection, file_format: str, kind: str, path: Path) -> int:
    if file_format == "geojson":
        return write_features(LAYERS[kind](selection), path)
    if file_format == "netcdf":
        from hazecut.export.netcdf import write_frames  # SciPy is slow to import.

        return write_frames(selection, path)
    return write_table(partial(TABLES[kind], selection), path, is_parquet=file_format == "parquet")
