"""A sensor's location at a time, and the names of regions."""

import itertools

import numpy as np
import pytest

from hazecut_core.model.locations import Area, Location, locate_sensors
from hazecut_core.model.regions import describe_cell_region, describe_cells_region, describe_region

REGION_NAMES = [
    ["north-west", "north", "north-east"],
    ["west", "centre", "east"],
    ["south-west", "south", "south-east"],
]


def test_location_applies_from_its_since_time():
    first, moved, added = Location("a", 1, 1), Location("a", 2, 2, 100), Location("b", 3, 3, 200)
    locations = [added, moved, first]
    assert locate_sensors(locations, 99) == {"a": first}
    assert locate_sensors(locations, 100) == {"a": moved}
    assert locate_sensors(locations) == {"a": moved, "b": added}


@pytest.mark.parametrize(("row", "column"), list(itertools.product(range(3), repeat=2)))
def test_point_cell_and_mask_have_the_same_region(row, column):
    area, mask = Area((50.0, 20.0), 9.0, cells=3), np.zeros((3, 3), bool)
    mask[row, column] = True
    expected = REGION_NAMES[row][column]
    assert describe_region(area, area.lat[row], area.lon[column]) == expected
    assert describe_cell_region(row, column, area.cells) == expected
    assert describe_cells_region(mask) == expected


def test_point_outside_area_has_nearest_region():
    assert describe_region(Area((50.0, 20.0), 9.0), 51.0, 20.0) == "north"


def test_ring_of_cells_is_outskirts():
    assert (
        describe_cells_region(np.pad(np.zeros((8, 8), bool), 1, constant_values=1)) == "outskirts"
    )
