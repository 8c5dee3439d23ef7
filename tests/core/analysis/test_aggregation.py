import numpy as np
import polars as pl
import pytest

from hazecut_core.analysis.aggregation import compute_hourly_means
from hazecut_core.model.columns import to_datetime
from tests.core.analysis.networks import START


def compute_mean(values, column):
    columns = {"time": START + np.arange(len(values)), "sensor": "roof", "pm25": 1.0}
    readings = pl.DataFrame(columns | {column: np.array(values, float)}).with_columns(to_datetime())
    return compute_hourly_means(readings.lazy())[column].item()


@pytest.mark.parametrize("column", ["pm25", "pm25_cf1"])
@pytest.mark.parametrize(
    ("values", "expected"),
    [
        ([10, 900, 14], 12),
        ([900, 10], 10),
        ([900], 900),
        ([10, 900, 800, 10], 430),
        ([10, 100, 10], 40),
        ([200, 700, 300], 400),
    ],
)
def test_mean_excludes_only_a_spike(values, expected, column):
    assert compute_mean(values, column) == expected
