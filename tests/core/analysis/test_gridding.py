import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from hazecut_core.analysis.geometry import compute_cell_coordinates
from hazecut_core.analysis.gridding.interpolation import METHODS, InverseDistance, Kriging
from hazecut_core.analysis.levels import to_levels
from hazecut_core.model.locations import Location
from hazecut_core.simulation import PULI
from tests.core.analysis.networks import run_pipeline

CELLS = compute_cell_coordinates(20, 20)
GRID_COORDINATES = st.sampled_from([-0.5, -0.025, 0.0, 0.025, 0.3])


@pytest.mark.parametrize("method", METHODS.values())
@given(
    st.lists(
        st.tuples(GRID_COORDINATES, GRID_COORDINATES, st.floats(0, 1000)), min_size=1, max_size=80
    )
)
def test_cells_stay_within_the_value_range_with_colocated_sensors(method, sensors):
    coordinates, values = np.array(sensors)[:, :2], np.array(sensors)[None, :, 2]
    cells = method(coordinates, CELLS).estimate_cells(values, np.ones(values.shape))
    assert values.min() - 1e-9 <= cells.min() <= cells.max() <= values.max() + 1e-9


@pytest.mark.parametrize("method", METHODS.values())
def test_sensor_without_a_value_has_no_weight(method):
    coordinates, values = (
        np.random.default_rng(0).uniform(-0.5, 0.5, (4, 2)),
        [[5.0, 40, 22, np.nan]],
    )
    with_it = method(coordinates, CELLS).estimate_cells(np.array(values), np.ones((1, 4)))
    without = method(coordinates[:3], CELLS).estimate_cells(
        np.array(values)[:, :3], np.ones((1, 3))
    )
    assert with_it == pytest.approx(without)


def test_inverse_distance_weighs_by_the_square():
    method = InverseDistance(np.array([[0.1, 0], [0, 0.2]]), np.zeros((1, 2)))
    assert method.estimate_cells(np.array([[10.0, 60]]), np.ones((1, 2))) == pytest.approx(20)


@pytest.mark.parametrize("sensors", [30, 600])
def test_kriging_has_a_lower_error_than_inverse_distance(sensors):
    def compute_truth(coordinates):
        return 20 + 60 * np.exp(-((coordinates - [0.2, -0.1]) ** 2).sum(axis=1) / 0.08)

    random = np.random.default_rng(1)
    coordinates = random.uniform(-0.5, 0.5, (sensors, 2))
    values = compute_truth(coordinates) * random.normal(1, 0.05, (1, sensors))
    kriged, plain = (
        np.abs(
            method(coordinates, CELLS).estimate_cells(values, np.ones(values.shape))
            - compute_truth(CELLS)
        ).mean()
        for method in (Kriging, InverseDistance)
    )
    assert kriged < 0.7 * plain


def test_kriging_weights_a_sensor_with_high_scatter_less():
    method = Kriging(np.zeros((2, 2)), np.zeros((1, 2)))
    assert 20 < method.estimate_cells(np.array([[20.0, 40]]), np.array([[1.0, 8]])).item() < 25


def test_north_and_west_come_first_and_far_cells_are_marked():
    corners = [(PULI.lat[0], PULI.lon[9]), (PULI.lat[0], PULI.lon[8]), (PULI.lat[9], PULI.lon[0])]
    locations = [Location(f"n{index:02}", *corner) for index, corner in enumerate(corners)]
    frames = run_pipeline(np.array([[30.0, 30, 20]]), locations).frames
    assert frames.pm25[0, 0, 9] > 29 > 21 > frames.pm25[0, 9, 0]
    assert frames.support[0][[0, 9, 9, 0, 5], [9, 0, 9, 0, 5]].tolist() == [2, 1, 0, 0, 0]


def test_level_runs_up_to_the_start_of_the_next():
    values = [0, 11.99, 12, 35.9, 36, 70.99, 71, 900, np.nan]
    assert to_levels(values).tolist() == [1, 1, 2, 3, 4, 9, 10, 10, 0]
    assert run_pipeline(np.array([[25.0]]), levels=tuple(range(0, 50, 5))).frames.level.max() == 6
