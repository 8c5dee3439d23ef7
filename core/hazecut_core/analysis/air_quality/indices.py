"""The official air quality indices, as PM2.5 sub-indices: one entry each.

Arithmetic is exact, because a value on a breakpoint must not fall into the adjacent band.
docs/indices.md gives the sources. Labels and advice are message ids.
"""

import math
from collections.abc import Callable, Sequence
from fractions import Fraction
from functools import partial
from typing import NamedTuple

from hazecut_core.analysis.air_quality.averaging import (
    Hours,
    compute_korean_mean,
    compute_mean,
    compute_nowcast,
    compute_taiwanese_mean,
)
from hazecut_core.analysis.air_quality.categories import CATEGORY_ADVICE, Category
from hazecut_core.i18n import N_


class Band(NamedTuple):
    upper: float  # The highest concentration in the band, in µg/m³.
    label: str
    color: str
    severity: Category  # The current category whose advice is comparable.
    advice: str


class AirQualityIndex(NamedTuple):
    name: str
    average: Callable[[Hours], Fraction | None]  # None if too few hours are valid.
    round_pm25: Callable[[Fraction], Fraction]
    bands: Sequence[Band]
    # From the rounded concentration. If None, the value is the band's number, from 1.
    interpolate: Callable[[Fraction], int] | None = None
    top_display: str | None = None  # Displayed instead of the value in the last band.

    def find_band(self, pm25: float | Fraction) -> Band:
        rounded = float(self.round_pm25(Fraction(str(pm25))))
        return next(band for band in self.bands if rounded <= band.upper)


def _round_half_up(value: Fraction, scale: int = 1) -> Fraction:
    return Fraction(math.floor(value * scale + Fraction(1, 2)), scale)


def _build_interpolator(
    *segments: tuple[float, float, int, int],
    rounding: Callable[[Fraction], Fraction | int] = _round_half_up,
    limits: tuple[int, float] = (0, 500),
) -> Callable[[Fraction], int]:
    """A segment is (lowest PM2.5, highest PM2.5, lowest index, highest index). The last slope
    continues above the last segment, and the result is clipped to `limits`."""
    exact = [[Fraction(str(number)) for number in segment] for segment in segments]

    def interpolate(pm25: Fraction) -> int:
        low, high, index_low, index_high = next((s for s in exact if pm25 <= s[1]), exact[-1])
        value = index_low + (index_high - index_low) * (pm25 - low) / (high - low)
        return int(min(max(int(rounding(value)), limits[0]), limits[1]))

    return interpolate


_NO_PRECAUTION, _WATCH, _REDUCE = (CATEGORY_ADVICE[key] for key in ("low", "raised", "unhealthy"))
_SYMPTOMS = N_("Sensitive people with symptoms should consider less hard exercise outdoors.")
_ALL_REDUCE = N_("Everyone should reduce hard activity outdoors. Sensitive people should avoid it.")
_STAY_IN = CATEGORY_ADVICE["very_unhealthy"]
_ALL_STAY_IN = N_("Everyone should avoid activity outdoors. Sensitive people should stay indoors.")
_GOOD, _MODERATE, _POOR, _VERY_POOR = N_("Good"), N_("Moderate"), N_("Poor"), N_("Very poor")
_UNHEALTHY, _VERY_UNHEALTHY, _HAZARDOUS = N_("Unhealthy"), N_("Very unhealthy"), N_("Hazardous")
_LOW, _HIGH = N_("Low"), N_("High")
_LAST_HOUR = partial(compute_mean, hour_count=1, min_count=1)

# fmt: off
INDICES: dict[str, AirQualityIndex] = {
    "us": AirQualityIndex(
        N_("US AQI, PM2.5 sub-index"),
        compute_nowcast,
        lambda pm25: Fraction(math.floor(10 * pm25), 10),
        (
            Band(9.0, _GOOD, "#00E400", "low", _NO_PRECAUTION),
            Band(35.4, _MODERATE, "#FFFF00", "raised", _WATCH),
            Band(55.4, N_("Unhealthy for Sensitive Groups"), "#FF7E00", "unhealthy", _REDUCE),
            Band(125.4, _UNHEALTHY, "#FF0000", "very_unhealthy", _ALL_REDUCE),
            Band(225.4, N_("Very Unhealthy"), "#8F3F97", "very_unhealthy", _STAY_IN),
            Band(math.inf, _HAZARDOUS, "#7E0023", "very_unhealthy", _ALL_STAY_IN),
        ),
        _build_interpolator(
            (0, 9.0, 0, 50), (9.1, 35.4, 51, 100), (35.5, 55.4, 101, 150), (55.5, 125.4, 151, 200),
            (125.5, 225.4, 201, 300), (225.5, 325.4, 301, 500),
            limits=(0, math.inf),
        ),
    ),
    "eu": AirQualityIndex(
        N_("European AQI, PM2.5 sub-index"),
        _LAST_HOUR,
        Fraction,
        (
            Band(5, _GOOD, "#50F0E6", "low", _NO_PRECAUTION),
            Band(15, N_("Fair"), "#50CCAA", "low", _NO_PRECAUTION),
            Band(50, _MODERATE, "#F0E641", "raised", _SYMPTOMS),
            Band(90, _POOR, "#FF5050", "unhealthy", _REDUCE),
            Band(140, _VERY_POOR, "#960032", "very_unhealthy", _ALL_REDUCE),
            Band(math.inf, N_("Extremely poor"), "#7D2181", "very_unhealthy", _STAY_IN),
        ),
    ),
    "tw": AirQualityIndex(
        N_("Taiwan AQI, PM2.5 sub-index"),
        compute_taiwanese_mean,
        partial(_round_half_up, scale=10),
        (
            Band(12.4, _GOOD, "#009865", "low", _NO_PRECAUTION),
            Band(30.4, _MODERATE, "#FFFB26", "raised", _WATCH),
            Band(50.4, N_("Unhealthy for sensitive groups"), "#FF9835", "unhealthy", _REDUCE),
            Band(125.4, _UNHEALTHY, "#CA0034", "very_unhealthy", _ALL_REDUCE),
            Band(225.4, _VERY_UNHEALTHY, "#670099", "very_unhealthy", _STAY_IN),
            Band(math.inf, _HAZARDOUS, "#7E0123", "very_unhealthy", _ALL_STAY_IN),
        ),
        _build_interpolator(
            (0, 12.4, 0, 50), (12.5, 30.4, 51, 100), (30.5, 50.4, 101, 150),
            (50.5, 125.4, 151, 200), (125.5, 225.4, 201, 300), (225.5, 325.4, 301, 400),
            (325.5, 500.4, 401, 500),
        ),
    ),
    "cn": AirQualityIndex(
        N_("China AQI, PM2.5 sub-index"),
        _LAST_HOUR,
        lambda pm25: Fraction(round(pm25)),  # Ties go to the even integer.
        (
            Band(35, N_("Excellent"), "#00E400", "low", _NO_PRECAUTION),
            Band(60, _GOOD, "#FFFF00", "raised", _WATCH),
            Band(115, N_("Light pollution"), "#FF7E00", "unhealthy", _REDUCE),
            Band(150, N_("Moderate pollution"), "#FF0000", "very_unhealthy", _ALL_REDUCE),
            Band(250, N_("Heavy pollution"), "#99004C", "very_unhealthy", _STAY_IN),
            Band(math.inf, N_("Severe pollution"), "#7E0023", "very_unhealthy", _ALL_STAY_IN),
        ),
        _build_interpolator(
            (0, 35, 0, 50), (35, 60, 50, 100), (60, 115, 100, 150), (115, 150, 150, 200),
            (150, 250, 200, 300), (250, 350, 300, 400), (350, 500, 400, 500),
            rounding=math.ceil, limits=(1, 500),
        ),
    ),
    "in": AirQualityIndex(
        N_("India AQI, PM2.5 sub-index"),
        partial(compute_mean, hour_count=24, min_count=16),
        _round_half_up,
        (
            Band(30, _GOOD, "#00B050", "low", _NO_PRECAUTION),
            Band(60, N_("Satisfactory"), "#92D051", "raised", _WATCH),
            Band(90, N_("Moderately polluted"), "#FFFF00", "unhealthy", _REDUCE),
            Band(120, _POOR, "#FF6500", "very_unhealthy", _ALL_REDUCE),
            Band(250, _VERY_POOR, "#FF0000", "very_unhealthy", _STAY_IN),
            Band(math.inf, N_("Severe"), "#C00000", "very_unhealthy", _ALL_STAY_IN),
        ),
        _build_interpolator(
            (0, 30, 0, 50), (30, 60, 50, 100), (60, 90, 100, 200), (90, 120, 200, 300),
            (120, 250, 300, 400),
        ),
    ),
    "uk": AirQualityIndex(
        N_("UK DAQI, PM2.5 sub-index"),
        partial(compute_mean, hour_count=24, min_count=18),
        _round_half_up,
        (
            Band(11, _LOW, "#9CFF9C", "low", _NO_PRECAUTION),
            Band(23, _LOW, "#31FF00", "low", _NO_PRECAUTION),
            Band(35, _LOW, "#31CF00", "low", _NO_PRECAUTION),
            Band(41, _MODERATE, "#FFFF00", "raised", _SYMPTOMS),
            Band(47, _MODERATE, "#FFCF00", "raised", _SYMPTOMS),
            Band(53, _MODERATE, "#FF9A00", "raised", _SYMPTOMS),
            Band(58, _HIGH, "#FF6464", "unhealthy", _REDUCE),
            Band(64, _HIGH, "#FF0000", "unhealthy", _REDUCE),
            Band(70, _HIGH, "#990000", "unhealthy", _REDUCE),
            Band(math.inf, N_("Very High"), "#CE30FF", "very_unhealthy", _ALL_REDUCE),
        ),
    ),
    "kr": AirQualityIndex(
        N_("Korea CAI, PM2.5 sub-index"),
        compute_korean_mean,
        _round_half_up,
        (
            Band(15, _GOOD, "#0000FF", "low", _NO_PRECAUTION),
            Band(35, _MODERATE, "#00FF00", "raised", _WATCH),
            Band(75, _UNHEALTHY, "#FFFF00", "unhealthy", _ALL_REDUCE),
            Band(math.inf, _VERY_UNHEALTHY, "#FF0000", "very_unhealthy", _STAY_IN),
        ),
        _build_interpolator(
            (0, 15, 0, 50), (16, 35, 51, 100), (36, 75, 101, 250), (76, 500, 251, 500),
        ),
    ),
    "ca": AirQualityIndex(
        N_("Canada AQHI+, PM2.5 sub-index"),
        _LAST_HOUR,
        Fraction,
        (
            Band(10, _LOW, "#02CBFF", "low", _NO_PRECAUTION),
            Band(20, _LOW, "#0099CA", "low", _NO_PRECAUTION),
            Band(30, _LOW, "#01649B", "low", _NO_PRECAUTION),
            Band(40, _MODERATE, "#FFFE02", "raised", _SYMPTOMS),
            Band(50, _MODERATE, "#FFCB00", "raised", _SYMPTOMS),
            Band(60, _MODERATE, "#FE9933", "raised", _SYMPTOMS),
            Band(70, _HIGH, "#FD6765", "unhealthy", _REDUCE),
            Band(80, _HIGH, "#FC0100", "unhealthy", _REDUCE),
            Band(90, _HIGH, "#CB0003", "unhealthy", _REDUCE),
            Band(100, _HIGH, "#9A0000", "unhealthy", _REDUCE),
            Band(math.inf, N_("Very high"), "#650100", "very_unhealthy", _ALL_REDUCE),
        ),
        top_display="10+",
    ),
}
# fmt: on
