import numpy as np
import polars as pl
from hypothesis import given
from hypothesis import strategies as st

from hazecut_core.analysis.location_index import NO_LOCATION, LocationIndex
from hazecut_core.model.locations import Location, locate_sensors
from hazecut_core.simulation import PULI


@given(st.sets(st.tuples(st.sampled_from("ab"), st.integers(0, 5)), min_size=1))
def test_locate_rows_agrees_with_locate_sensors(keys):
    locations = [Location(sensor, *PULI.centre, since or None) for sensor, since in sorted(keys)]
    location_index = LocationIndex(locations)
    for time in range(7):
        indices = location_index.locate_rows(np.full(3, time), pl.Series(list("abc"))).tolist()
        actual = [None if index == NO_LOCATION else locations[index] for index in indices]
        assert actual == [locate_sensors(locations, time).get(sensor) for sensor in "abc"]
