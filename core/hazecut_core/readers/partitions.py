"""A table of readings that may exceed memory, processed in partitions of whole hours.

Rows are spilled to a temporary file as runs that are sorted by time, column after column. A
partition takes one slice from each run, so the order of the input does not matter.
"""

import tempfile
import weakref
from bisect import bisect_left
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from io import SEEK_END
from pathlib import Path

import numpy as np
import polars as pl
from numpy.typing import NDArray

from hazecut_core.model.columns import TIME_DTYPE
from hazecut_core.model.time import HOUR

PARTITION_ROWS = 200_000  # Exceeded only by a single hour that has more.
KEY_COLUMNS = ("time", "sensor")

_HOUR_MS = HOUR * 1000
_VALUE_BYTES = 8


class SpillFile:
    """Float64 values in an unnamed file in `directory`, which even a killed process releases."""

    def __init__(self, directory: Path) -> None:
        self.directory = directory
        self._file = tempfile.TemporaryFile(dir=directory)  # noqa: SIM115
        weakref.finalize(self, self._file.close)

    def append_values(self, values: NDArray[np.float64]) -> int:
        """Return the index of the first of `values`."""
        index = self._file.seek(0, SEEK_END) // _VALUE_BYTES
        self._file.write(values.data)
        return index

    def read_values(self, index: int, count: int) -> NDArray[np.float64]:
        self._file.seek(index * _VALUE_BYTES)
        return np.frombuffer(self._file.read(count * _VALUE_BYTES))


@dataclass(frozen=True)
class _Run:
    file: SpillFile
    column_indices: dict[str, int]
    row_count: int
    first_ms: float
    last_ms: float

    def count_rows_before(self, time_ms: int) -> int:
        if not self.first_ms < time_ms <= self.last_ms:
            return 0 if time_ms <= self.first_ms else self.row_count
        return bisect_left(
            range(self.row_count), time_ms, key=lambda row: self.read_column("time", row, 1)[0]
        )

    def read_column(self, name: str, first_row: int, count: int) -> NDArray[np.float64]:
        if name not in self.column_indices:
            return np.full(count, np.nan)
        return self.file.read_values(self.column_indices[name] + first_row, count)


class PartitionedTable:
    """Rows of `time`, `sensor` (categorical) and float columns. A column may be absent in parts.

    Without `spill_file`, or up to `PARTITION_ROWS`, it is one partition in memory.
    """

    def __init__(self, spill_file: SpillFile | None = None) -> None:
        self._spill_file = spill_file
        self._buffer: list[pl.DataFrame] = []
        self._buffered_count = 0
        self._runs: list[_Run] = []
        self._hour_counts: Counter[int] = Counter()
        self._sensors = pl.Series("sensor", dtype=pl.Categorical)  # Of `_runs`, for their codes.
        self.value_counts: Counter[str] = Counter()  # Of non-null values, for every column.

    def __len__(self) -> int:
        return self.value_counts["time"]

    @property
    def columns(self) -> list[str]:
        return list(self.value_counts)

    def append_rows(self, rows: pl.DataFrame) -> None:
        self.value_counts.update({column.name: column.count() for column in rows})
        self._buffer_rows(rows)

    def append_table(self, other: "PartitionedTable") -> None:
        """Add the rows of `other`, without copying those that it has spilled."""
        self.value_counts.update(other.value_counts)
        self._runs += other._runs
        self._hour_counts.update(other._hour_counts)
        self._sensors = pl.concat([self._sensors, other._sensors]).unique()
        for rows in other._buffer:
            self._buffer_rows(rows)

    def select_columns(self, names: Sequence[str]) -> None:
        """Keep only the columns `names`, in that order."""
        self.value_counts = Counter({name: self.value_counts[name] for name in names})

    def iter_partitions(self, columns: Sequence[str] | None = None) -> Iterator[pl.DataFrame]:
        """Yield `columns` (by default all) by ascending hours. A partition's rows are unordered."""
        columns = columns or self.columns
        if not self._runs:
            self._buffer = [pl.concat(self._buffer, how="diagonal")]
            yield self._buffer[0].select(columns)
            return
        self._spill_buffer()
        first_rows = [0] * len(self._runs)
        for end_ms in self._iter_partition_ends():
            end_rows = [run.count_rows_before(end_ms) for run in self._runs]
            slices = [
                (run, first, end - first)
                for run, first, end in zip(self._runs, first_rows, end_rows, strict=True)
                if first < end
            ]
            yield pl.DataFrame([self._read_column(name, slices) for name in columns])
            first_rows = end_rows

    def count_partitions(self) -> int:
        if not self._runs:
            return 1
        self._spill_buffer()
        return len([*self._iter_partition_ends()])

    def map_partitions(
        self, function: Callable[[pl.DataFrame], pl.DataFrame]
    ) -> "PartitionedTable":
        """Return a table of the results of `function`, which is called once for each partition."""
        return self.build_table(map(function, self.iter_partitions()))

    def build_table(self, parts: Iterable[pl.DataFrame]) -> "PartitionedTable":
        """Return a table of `parts` that spills where this one does, to a file of its own."""
        table = PartitionedTable(self._spill_file and SpillFile(self._spill_file.directory))
        for rows in parts:
            table.append_rows(rows)
        return table

    def collect_rows(self) -> pl.DataFrame:
        return pl.concat(self.iter_partitions())

    def _buffer_rows(self, rows: pl.DataFrame) -> None:
        self._buffer.append(rows)
        self._buffered_count += rows.height
        if self._spill_file and self._buffered_count > PARTITION_ROWS:
            self._spill_buffer()

    def _spill_buffer(self) -> None:
        buffer, row_count = self._buffer, self._buffered_count
        self._buffer, self._buffered_count = [], 0
        if not (self._spill_file and row_count):
            return
        rows = pl.concat(buffer, how="diagonal")
        rows = rows if rows["time"].is_sorted() else rows.sort("time")
        times = rows["time"].to_physical()
        self._hour_counts.update(dict((times // _HOUR_MS).rle().struct.unnest()[:, ::-1].rows()))
        self._sensors = pl.concat([self._sensors, rows["sensor"].unique()]).unique()
        # Times and sensor codes are exact as Float64. Null becomes NaN, which no reading has.
        indices = {
            column.name: self._spill_file.append_values(
                column.to_physical().cast(pl.Float64).to_numpy()
            )
            for column in rows
            if column.count()
        }
        self._runs.append(_Run(self._spill_file, indices, row_count, times[0], times[-1]))

    def _iter_partition_ends(self) -> Iterator[int]:
        row_count = 0
        for hour, hour_count in sorted(self._hour_counts.items()):
            if row_count and row_count + hour_count > PARTITION_ROWS:
                yield hour * _HOUR_MS
                row_count = 0
            row_count += hour_count
        yield (max(self._hour_counts) + 1) * _HOUR_MS

    def _read_column(self, name: str, slices: Sequence[tuple[_Run, int, int]]) -> pl.Series:
        values = np.concatenate([run.read_column(name, *rows) for run, *rows in slices])
        if name == "time":
            return pl.Series(name, values.astype(np.int64)).cast(TIME_DTYPE)
        if name != "sensor":
            return pl.Series(name, values, nan_to_null=True)
        codes = self._sensors.to_physical().to_numpy()
        indices = np.zeros(codes.max() + 1, np.uint32)
        indices[codes] = np.arange(len(codes))
        return self._sensors.gather(indices[values.astype(np.uint32)])
