"""Select the category and advice to display: the worse of the index and the current category."""

from typing import Literal, get_args

import msgspec

from hazecut_core.analysis.air_quality.aqi import Aqi
from hazecut_core.analysis.air_quality.categories import CATEGORY_ADVICE, CATEGORY_LABELS, Category
from hazecut_core.analysis.air_quality.indices import INDICES

_get_rank = get_args(Category).index  # "unknown" is highest, so an index never masks missing data.


class Headline(msgspec.Struct, frozen=True):
    """`label` and `advice` are message ids. `color` is set for a band of the official index."""

    label: str
    advice: str
    severity: Category
    color: str | None = None
    source: Literal["index", "current"] = "current"


def select_headline(category: Category, level_pm25: float | None, aqi: Aqi | None) -> Headline:
    """An index lags fresh smoke, so it leads only if it is at least as severe as `category`."""
    current = Headline(CATEGORY_LABELS[category], CATEGORY_ADVICE[category], category)
    if aqi is None or aqi.pm25 is None or level_pm25 is None:
        return current
    definition = INDICES[aqi.index]
    band = definition.find_band(aqi.pm25)
    if _get_rank(category) > _get_rank(band.severity):
        return current
    # `very_unhealthy` spans several bands, so within it the current level selects the band.
    current_band = definition.find_band(level_pm25)
    if category == "very_unhealthy" and current_band.upper > band.upper:
        return Headline(current_band.label, current_band.advice, category, current_band.color)
    return Headline(band.label, band.advice, band.severity, band.color, "index")
