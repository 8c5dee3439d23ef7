"""Assign each active location to an array column.

A location is active if it has reported in the current or the previous 14-day period. Hours are
processed in blocks with one set of columns, so an hour has the same array layout, and gives
bit-identical results, in a batch of any size.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import pairwise

import msgspec
import numpy as np
from numpy.typing import NDArray

from hazecut_core.analysis.location_index import NO_LOCATION, LocationIndex
from hazecut_core.analysis.state import Floats, Indices
from hazecut_core.errors import HazecutError
from hazecut_core.model.locations import Area
from hazecut_core.model.time import DAY

MAX_SENSORS = 5000

_PERIOD_SECONDS = 14 * DAY


class SensorIndexState(msgspec.Struct):
    """Saved in checkpoints: the encoded field names are fixed."""

    period: int = msgspec.field(default=0, name="fortnight")
    members: list[tuple[str, int | None]] = []  # Each column's sensor and `since`.
    is_seen: list[bool] = msgspec.field(default_factory=list, name="heard")  # In this period.


@dataclass(frozen=True)
class Block:
    """The input rows of complete hours that share one hours × sensors layout."""

    rows: slice
    time: NDArray[np.int64]
    coordinates: Floats  # Per sensor: east and north of the center, relative to the area's side.
    previous_columns: Indices | None  # Per sensor, -1 if new. None if the layout is unchanged.
    hour_indices: Indices  # Per row.
    column_indices: Indices  # Per row.

    def pivot_values(self, values: NDArray[np.number]) -> Floats:
        """Arrange the block's rows of `values` as hours × sensors, NaN where there is no row."""
        table = np.full((len(self.time), len(self.coordinates)), np.nan)
        table[self.hour_indices, self.column_indices] = values[self.rows]
        return table


class SensorIndex:
    def __init__(self, area: Area, index: LocationIndex, state: SensorIndexState) -> None:
        locations = index.locations
        self._location_ids = [(location.sensor, location.since) for location in locations]
        offsets = area.compute_offsets_km(
            [location.lat for location in locations], [location.lon for location in locations]
        )
        self._coordinates = offsets / area.size_km
        self.is_outside = np.append(area.find_outside(offsets), False)  # By location index.

        indices = {location_id: row for row, location_id in enumerate(self._location_ids)}
        self._members = np.array([indices.get(key, NO_LOCATION) for key in state.members], np.intp)
        self._is_seen = np.array(state.is_seen, bool)
        self._period = state.period
        self._columns: Indices | None = None

    def get_state(self) -> SensorIndexState:
        location_ids = [*self._location_ids, ("", None)]  # `NO_LOCATION` indexes the last entry.
        members = [location_ids[index] for index in self._members.tolist()]
        return SensorIndexState(self._period, members, self._is_seen.tolist())

    def iter_blocks(self, time: NDArray[np.int64], location_indices: Indices) -> Iterator[Block]:
        """Split rows that are sorted by `time` and have valid `location_indices` into blocks."""
        for start, stop in pairwise(_find_run_edges(time // _PERIOD_SECONDS)):
            if (period := int(time[start]) // _PERIOD_SECONDS) != self._period:
                self._period, retained = period, self._members[self._is_seen]
                self._is_seen[:] = False
            else:
                retained = self._members
            is_active = np.zeros(len(self._location_ids), bool)
            is_active[retained[retained != NO_LOCATION]] = True
            new_rows = start + np.flatnonzero(~is_active[location_indices[start:stop]])
            first_rows = new_rows[np.unique(location_indices[new_rows], return_index=True)[1]]
            edges = {start, stop, *time.searchsorted(time[first_rows]).tolist()}
            for block_start, block_stop in pairwise(sorted(edges)):
                rows = slice(block_start, block_stop)
                is_active[location_indices[rows]] = True
                yield self._build_block(rows, time, location_indices, np.flatnonzero(is_active))

    def _build_block(
        self, rows: slice, time: NDArray[np.int64], location_indices: Indices, members: Indices
    ) -> Block:
        previous_columns = None
        if self._columns is None or not np.array_equal(members, self._members):
            if len(members) > MAX_SENSORS:
                raise HazecutError(
                    f"{len(members):,} sensors report in one area, and the limit is "
                    f"{MAX_SENSORS:,}: choose a smaller area"
                )
            columns = {index: column for column, index in enumerate(self._members.tolist())}
            previous_columns = np.array([columns.get(i, -1) for i in members.tolist()], np.intp)
            self._members = members
            self._is_seen = np.append(self._is_seen, False)[previous_columns]
            self._columns = members.searchsorted(np.arange(len(self._location_ids)))
        column_indices = self._columns[location_indices[rows]]
        self._is_seen[column_indices] = True
        edges = _find_run_edges(time[rows])
        hour_indices = np.repeat(np.arange(len(edges) - 1), np.diff(edges))
        hours, coordinates = time[rows][edges[:-1]], self._coordinates[members]
        return Block(rows, hours, coordinates, previous_columns, hour_indices, column_indices)


def _find_run_edges(values: NDArray[np.int64]) -> list[int]:
    if not len(values):
        return []
    return [0, *(np.flatnonzero(values[1:] != values[:-1]) + 1).tolist(), len(values)]
