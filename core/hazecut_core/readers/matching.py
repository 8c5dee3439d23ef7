"""Match the sensors of readings to a sensors file, which may spell their names differently."""

import re
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from difflib import SequenceMatcher
from pathlib import Path

import polars as pl

from hazecut_core.errors import HazecutError
from hazecut_core.formatting import format_list
from hazecut_core.model.locations import Location
from hazecut_core.readers.files import Readings, read_files, read_table
from hazecut_core.readers.headers import normalize_key
from hazecut_core.readers.options import ReadOptions
from hazecut_core.readers.sensors.locations import read_locations


def read_with_locations(
    source: Sequence[Path] | pl.DataFrame,
    options: ReadOptions,
    sensors: Path | pl.DataFrame | None,
    aliases: Mapping[str, str],
) -> Readings:
    """Read `source`, and attach the locations of the sensors file or table `sensors`, if given.

    `aliases` maps a sensor name in `source` to one in `sensors`.
    """
    if sensors is None and aliases:
        raise HazecutError("--alias pairs names with those of a sensors file; give --sensors too")
    listed = [] if sensors is None else read_locations(sensors, options)
    options = replace(options, has_sensors_file=sensors is not None)
    if isinstance(source, pl.DataFrame):
        readings = read_table(source, options)
    else:
        # A pattern like *.csv also matches the sensors file.
        others = [path for path in source if not is_same_file(path, sensors)]
        readings = read_files(others or source, options)
    if sensors is None:
        return readings
    name = str(sensors) if isinstance(sensors, Path) else "the table of sensors"
    return attach_locations(readings, listed, aliases, name)


def is_same_file(path: Path, sensors: Path | pl.DataFrame | None) -> bool:
    """Return whether `path` is the sensors file `sensors`."""
    return isinstance(sensors, Path) and path.resolve() == sensors.resolve()


def attach_locations(
    readings: Readings, listed: Sequence[Location], aliases: Mapping[str, str], file: str
) -> Readings:
    """Return `readings` with the `listed` locations, which override those in the readings.

    `aliases` maps a name in the readings to a listed one. `file` names the list in messages.
    """
    names = list(dict.fromkeys(location.sensor for location in listed))
    pairs = match_sensor_names(readings, names, aliases, file)
    sensors_by_listed_name: dict[str, list[str]] = {}
    for reading_name, listed_name in sorted(pairs.items()):
        sensors_by_listed_name.setdefault(listed_name, []).append(reading_name)
    locations = [location for location in readings.locations if location.sensor not in pairs]
    for location in listed:
        fallback = [] if location.sensor in pairs else [location.sensor]
        locations += [
            replace(location, sensor=name)
            for name in sensors_by_listed_name.get(location.sensor, fallback)
        ]

    located = {location.sensor for location in locations}
    unlocated, unused = _find_unmatched(
        [s for s in readings.sensors if s not in located], names, pairs
    )
    if len(unlocated) == len(readings.sensors):
        raise HazecutError(
            f"no sensor of the readings ({format_list(unlocated, 3)}) has a position in {file} "
            f"({format_list(names, 3) or 'empty'}); pair them with --alias NAME=LISTED, "
            "or choose another column with --column sensor=HEADER"
        )
    if unlocated:
        closest = _find_closest_name(unlocated[0], unused, _find_common_suffix(names))
        alias = f"--alias {unlocated[0]}={closest}"
        hint = f" (if listed under another name, say so with {alias})" if unused else ""
        readings.summary.add_note(f"No position in {file}{hint}", *unlocated)
    return replace(readings, locations=locations)


def match_sensor_names(
    readings: Readings, names: Sequence[str], aliases: Mapping[str, str], file: str
) -> dict[str, str]:
    """Map each sensor of `readings` to its entry in `names`, and report inexact matches.

    `aliases` are explicit matches. `file` names the source of `names` in messages.
    """
    for reading_name, listed_name in aliases.items():
        if reading_name not in readings.sensors or listed_name not in names:
            cause = (
                f"{file} has no {listed_name!r}"
                if reading_name in readings.sensors
                else "no such readings"
            )
            raise HazecutError(f"--alias {reading_name}={listed_name}: {cause}")
    pairs = {sensor: sensor for sensor in set(readings.sensors) & set(names)} | dict(aliases)
    suffix = _find_common_suffix(names)
    for normalize in (_normalize_name, lambda name: _normalize_name(name.removesuffix(suffix))):
        found = _find_unique_matches(*_find_unmatched(readings.sensors, names, pairs), normalize)
        readings.summary.add_note(
            f"Matched to another spelling in {file}", *map("=".join, sorted(found.items()))
        )
        pairs |= found
    return pairs


def _find_unmatched(
    sensors: Sequence[str], names: Sequence[str], pairs: Mapping[str, str]
) -> tuple[list[str], list[str]]:
    used = set(pairs.values())
    return [name for name in sensors if name not in pairs], [n for n in names if n not in used]


def _find_unique_matches(
    sensors: Sequence[str], names: Sequence[str], normalize: Callable[[str], str]
) -> dict[str, str]:
    counts = Counter(map(normalize, sensors)), Counter(map(normalize, names))
    listed = {normalize(name): name for name in names}
    return {
        sensor: listed[normalize(sensor)]
        for sensor in sensors
        if normalize(sensor) and counts[0][normalize(sensor)] == counts[1][normalize(sensor)] == 1
    }


def _normalize_name(name: str) -> str:
    """Remove case, accents, punctuation, and the leading zeros that a spreadsheet strips."""
    return normalize_key(
        re.sub(r"(?<=\d)[\W_]+(?=\d)", "x", re.sub(r"^0+(?=\d+$)|(?<=\d)\.0$", "", name))
    )


def _find_common_suffix(names: Sequence[str]) -> str:
    """Return a suffix of all `names`, such as the `_aq` of `dongsi_aq` and `wanliu_aq`."""
    word = re.search(r"[\W_][^\W\d_]+$", names[0]) if len(names) > 1 else None
    return word[0] if word and all(name.endswith(word[0]) for name in names) else ""


def _find_closest_name(sensor: str, names: Sequence[str], suffix: str) -> str:
    """Compare character multisets, since transliterations may swap syllables."""

    def compute_similarity(name: str) -> float:
        return SequenceMatcher(
            None, _normalize_name(sensor), _normalize_name(name.removesuffix(suffix))
        ).quick_ratio()

    best = max(names, key=compute_similarity, default="")
    return best if compute_similarity(best) > 0.8 else "LISTED"
