import math

import pytest

from hazecut_core.analysis.settings import AnalysisSettings, LinearCorrection
from hazecut_core.errors import HazecutError


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"detector": "RS"}, "detector must be one of contrast, rs"),
        ({"gridding": "spline"}, "gridding must be one of"),
        ({"sensitivity": 0}, "sensitivity must be from"),
        ({"sensitivity": math.nan}, "sensitivity must be from"),
        ({"min_episode_hours": 0}, "min_episode_hours must be from 1"),
        ({"levels": (0, 10, 20)}, "ten rising"),
        ({"levels": (0, 2, 1, 3, 4, 5, 6, 7, 8, 9)}, "ten rising"),
        ({"threshold": 5}, "set sensitivity"),
    ],
)
def test_invalid_setting_is_named_in_the_error(options, cause):
    with pytest.raises(HazecutError, match=cause):
        AnalysisSettings(**options)


def test_correction_slope_must_be_positive():
    with pytest.raises(HazecutError, match="slope above 0"):
        LinearCorrection(slope=-1)
