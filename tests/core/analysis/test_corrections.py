import polars as pl
import pytest

from hazecut_core.analysis.aggregation import compute_hourly_means
from hazecut_core.analysis.pipeline import Pipeline
from hazecut_core.analysis.settings import AnalysisSettings, LinearCorrection
from hazecut_core.model.columns import to_datetime
from hazecut_core.simulation import PULI
from tests.core.analysis.networks import START, make_locations

EPA = {"humidity_correction": "barkjohn2021"}
FIVE_PIECE = {"humidity_correction": "epa"}


def make_correction(sensor="n00", **terms):
    return {"corrections": {sensor: LinearCorrection(**terms)}}


def analyze_reading(settings, pm25, pm25_cf1, humidity):
    quantities = {"pm25": pm25, "pm25_cf1": pm25_cf1, "humidity": humidity}
    reading = pl.DataFrame({"time": START, "sensor": "n00"} | quantities)
    reading = reading.with_columns(to_datetime(), pl.col(quantities).cast(pl.Float64))
    pipeline = Pipeline(PULI, make_locations(1), AnalysisSettings(**settings))
    return pipeline.process_hours(compute_hourly_means(reading.lazy()))


@pytest.mark.parametrize(
    ("settings", "reading", "expected"),
    [
        ({}, (46, 60, 50), 46),
        (EPA, (46, 60, 50), 32.88),
        (EPA, (1, 1, 95), 0),
        (FIVE_PIECE, (10, None, 50), 6.68),
        (FIVE_PIECE, (40, 60, 50), 27.64),
        (FIVE_PIECE, (100, 150, 50), 80.04),
        (FIVE_PIECE, (235, 350, 50), 200.04245),
        (FIVE_PIECE, (400, 600, None), 420.406),
        (make_correction(slope=0.5, offset=2), (46, 60, 50), 25),
        (make_correction(slope=0.5, channel="pm25_cf1"), (46, 60, 50), 30),
        (make_correction(offset=-10), (4, 4, 50), 0),
        (make_correction("another", slope=0.5), (46, 60, 50), 46),
        (EPA | make_correction(slope=0.5), (46, None, None), 23),
    ],
)
def test_correction_uses_its_channel_and_keeps_the_raw_value(settings, reading, expected):
    analysis = analyze_reading(settings, *reading)
    assert analysis.sensor_hours.select("pm25", "value", "flag").row(0) == (
        reading[0],
        expected,
        "",
    )
    assert analysis.frames.pm25 == pytest.approx(expected, abs=0.005)


@pytest.mark.parametrize(
    ("settings", "reading"),
    [
        (EPA, (46, None, 50)),
        (EPA, (46, 60, None)),
        (EPA, (46, 60, -1)),
        (make_correction(channel="pm25_cf1"), (46, None, 50)),
    ],
)
def test_missing_channel_has_no_fallback(settings, reading):
    analysis = analyze_reading(settings, *reading)
    assert analysis.sensor_hours.select("value", "flag").row(0) == (46, "cannot correct")
    assert len(analysis.frames.time) == 0
