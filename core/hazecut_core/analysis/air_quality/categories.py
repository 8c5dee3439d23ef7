"""The category of a concentration.

A category depends only on the whole number that is displayed, so no displayed number has two.
"""

import math
from typing import Literal

from hazecut_core.i18n import N_

Category = Literal["low", "raised", "unhealthy", "very_unhealthy", "unknown"]

CATEGORY_LABELS: dict[Category, str] = {
    "low": N_("Low"),
    "raised": N_("Raised"),
    "unhealthy": N_("Unhealthy"),
    "very_unhealthy": N_("Very unhealthy"),
    "unknown": N_("No data"),
}

CATEGORY_ADVICE: dict[Category, str] = {
    "low": N_("Outdoor activities can go on as usual."),
    "raised": N_("Very sensitive people should watch for symptoms and consider less exertion."),
    "unhealthy": N_(
        "Children, older people, and people with heart or lung disease should reduce long or hard "
        "activity outdoors."
    ),
    "very_unhealthy": N_(
        "Everyone should limit activity outdoors. Sensitive people should stay indoors."
    ),
    "unknown": N_("There are no fresh readings, so the air may be bad."),
}

WHO_DAILY_GUIDELINE = 15


def round_for_display(pm25: float) -> int:
    """Round half up, as JavaScript's `Math.round` does."""
    return math.floor(pm25 + 0.5)


def get_category_starts(
    unhealthy: float, guideline: float = WHO_DAILY_GUIDELINE
) -> dict[Category, int]:
    """Map each category to its lowest displayed value. Where two apply, the later one holds.

    The thresholds are rounded as values are, so `pm25 >= unhealthy` is always at least unhealthy.
    """
    return {
        "low": 0,
        "raised": round_for_display(guideline) + 1,
        "unhealthy": round_for_display(unhealthy),
        "very_unhealthy": round_for_display(2 * unhealthy),
    }


def get_category(
    pm25: float | None, unhealthy: float, guideline: float = WHO_DAILY_GUIDELINE
) -> Category:
    if pm25 is not None:
        for category, start in reversed(get_category_starts(unhealthy, guideline).items()):
            if round_for_display(pm25) >= start:
                return category
    return "unknown"
