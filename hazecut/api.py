"""The Python API. Keyword arguments have the names of the commands' options."""

import logging
from collections.abc import Iterable, Mapping
from datetime import date
from os import PathLike
from pathlib import Path
from typing import Any, Protocol, runtime_checkable

import polars as pl

from hazecut.analysis.inputs import read_frame_readings
from hazecut.analysis.loading import read_result
from hazecut.analysis.options import resolve_options
from hazecut.analysis.outputs import write_result
from hazecut.analysis.result import Result
from hazecut.analysis.runner import analyze_readings
from hazecut.forecasting import ForecastResult, forecast_readings
from hazecut_core.analysis.settings import AnalysisSettings
from hazecut_core.readers.files import Readings
from hazecut_core.readers.matching import read_with_locations
from hazecut_core.readers.options import DateOrder, DecimalMark, ReadOptions, StampConvention

log = logging.getLogger("hazecut")


@runtime_checkable
class PandasTable(Protocol):
    """A structural type, so that pandas need not be installed."""

    @property
    def index(self) -> Any: ...

    def reset_index(self, *args: Any, **options: Any) -> Any: ...


File = str | PathLike[str]
Table = pl.DataFrame | pl.LazyFrame | PandasTable


def read(
    source: File | Iterable[File] | Table,
    sensors: File | Table | None = None,
    *,
    aliases: Mapping[str, str] | None = None,
    timezone: str | None = None,
    columns: Mapping[str, str] | None = None,
    date_order: DateOrder | None = None,
    decimal: DecimalMark | None = None,
    encoding: str | None = None,
    stamps: StampConvention | None = None,
) -> pl.DataFrame:
    """Return `time` (UTC), `sensor`, `lat` and `lon` where known, and a column per quantity.

    `source` is a path, several paths or a table, and `sensors` has `sensor,lat,lon`.
    Concentrations are in µg/m³. Assumptions and dropped values are logged as warnings.
    """
    options = ReadOptions(timezone, columns or {}, date_order, decimal, encoding, stamps)
    data, locations = _convert_inputs(source, sensors)
    readings = read_with_locations(data, options, locations, aliases or {})
    _log_summary(readings)
    return readings.build_sorted_table()


def analyze(
    source: File | Iterable[File] | Table,
    sensors: File | Table | None = None,
    *,
    pollutant: str = "pm25",
    centre: tuple[float, float] | None = None,
    size_km: float | None = None,
    cells: int | None = None,
    detector: str | None = None,
    sensitivity: float | None = None,
    settings: AnalysisSettings | None = None,
    types: int | None = None,
    paper: bool = False,
    model: str | None = None,
    seed: int = 0,
    config: File | None = None,
    site: str | None = None,
    first_day: date | str | None = None,
    last_day: date | str | None = None,
    aliases: Mapping[str, str] | None = None,
    timezone: str | None = None,
    columns: Mapping[str, str] | None = None,
    date_order: DateOrder | None = None,
    decimal: DecimalMark | None = None,
    encoding: str | None = None,
    stamps: StampConvention | None = None,
) -> Result:
    """Compute frames, boundaries, episodes and types, as `hazecut analyze` does.

    `first_day` and `last_day` are `--from` and `--to`: local days, both included.
    """
    options = resolve_options(
        Path(config) if config else None,
        site,
        centre=centre,
        size_km=size_km,
        cells=cells,
        types=types,
        settings=settings,
        detector=detector,
        sensitivity=sensitivity,
        paper=paper,
        model=model,
        seed=seed,
        pollutant=pollutant,
    )
    read_options = ReadOptions(timezone, columns or {}, date_order, decimal, encoding, stamps)
    data, locations = _convert_inputs(source, sensors)
    readings = read_frame_readings(data, locations, aliases or {}, read_options, options)
    _log_summary(readings)
    days = (None if day is None else str(day) for day in (first_day, last_day))
    return analyze_readings(readings, options, *days)


def forecast(
    source: File | Iterable[File] | Table,
    sensors: File | Table | None = None,
    *,
    centre: tuple[float, float] | None = None,
    size_km: float | None = None,
    cells: int | None = None,
    unhealthy: float | None = None,
    settings: AnalysisSettings | None = None,
    config: File | None = None,
    site: str | None = None,
    first_day: date | str | None = None,
    last_day: date | str | None = None,
    aliases: Mapping[str, str] | None = None,
    timezone: str | None = None,
    columns: Mapping[str, str] | None = None,
    date_order: DateOrder | None = None,
    decimal: DecimalMark | None = None,
    encoding: str | None = None,
    stamps: StampConvention | None = None,
) -> ForecastResult:
    """Replay every hour's forecast of the town's mean, as `hazecut forecast` does on files.

    `unhealthy` is the threshold of `p_unhealthy`, in µg/m³. Hours before `first_day` only train.
    """
    options = resolve_options(
        Path(config) if config else None,
        site,
        centre=centre,
        size_km=size_km,
        cells=cells,
        settings=settings,
    )
    read_options = ReadOptions(timezone, columns or {}, date_order, decimal, encoding, stamps)
    data, locations = _convert_inputs(source, sensors)
    readings = read_frame_readings(data, locations, aliases or {}, read_options, options)
    _log_summary(readings)
    first, last = (None if day is None else str(day) for day in (first_day, last_day))
    return forecast_readings(readings, options, first, last, unhealthy)


def save(result: Result, folder: File, title: str = "hazecut") -> None:
    """Write the files of `hazecut analyze`, including the report, to the directory `folder`."""
    write_result(result, Path(folder), title, {})


def load(folder: File) -> Result:
    """Read the result that `save` or `hazecut analyze` wrote to the directory `folder`."""
    return read_result(Path(folder))


def _convert_inputs(
    source: File | Iterable[File] | Table, sensors: File | Table | None
) -> tuple[list[Path] | pl.DataFrame, Path | pl.DataFrame | None]:
    files = [source] if isinstance(source, str | PathLike) else source
    return (
        _to_polars(files) if isinstance(files, Table) else [Path(file) for file in files],
        _to_polars(sensors) if isinstance(sensors, Table) else Path(sensors) if sensors else None,
    )


def _log_summary(readings: Readings) -> None:
    for line in readings.summary.format_lines():
        log.warning("%s", line)


def _to_polars(table: Table) -> pl.DataFrame:
    return _convert_pandas(table) if isinstance(table, PandasTable) else table.lazy().collect()


def _convert_pandas(table: Any) -> pl.DataFrame:
    """Convert column by column, since `pl.from_pandas` rejects a column of mixed types."""
    if table.index.names == [None] and table.index.dtype.kind == "M":
        table = table.rename_axis("time")
    drop_index = all(name is None or name in table.columns for name in table.index.names)
    columns = []
    for label, cells in table.reset_index(drop=drop_index).items():
        name = "_".join(filter(None, map(str, label))) if isinstance(label, tuple) else str(label)
        if cells.dtype.kind == "M":
            times = pl.Series(name, cells.to_numpy("datetime64[ms]"))
            columns.append(times if cells.dt.tz is None else times.dt.replace_time_zone("UTC"))
        elif cells.dtype.kind in "iuf":
            columns.append(pl.Series(name, cells.to_numpy(), nan_to_null=True))
        else:
            texts = cells.astype("string").to_numpy(object, na_value=None)
            columns.append(pl.Series(name, texts.tolist(), pl.String))
    return pl.DataFrame(columns)
