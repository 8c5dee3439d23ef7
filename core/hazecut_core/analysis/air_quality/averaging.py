"""The averages of hourly PM2.5 on which the official indices are based."""

from collections.abc import Sequence
from fractions import Fraction

Hours = Sequence[Fraction | None]  # Newest first, with None for a gap.

MAX_AVERAGING_HOURS = 24


def compute_mean(hours: Hours, hour_count: int, min_count: int) -> Fraction | None:
    """Average the newest `hour_count` hours, or return None if under `min_count` are valid."""
    values = [value for value in hours[:hour_count] if value is not None]
    return sum(values, Fraction()) / len(values) if len(values) >= min_count else None


def compute_nowcast(hours: Hours) -> Fraction | None:
    """The EPA's NowCast. A gap leaves the exponents of the other hours unchanged."""
    values = {age: value for age, value in enumerate(hours[:12]) if value is not None}
    if sum(age < 3 for age in values) < 2:
        return None
    weight = max(min(values.values()) / (max(values.values()) or 1), Fraction(1, 2))
    total = sum((weight**age * value for age, value in values.items()), Fraction())
    return total / sum(weight**age for age in values)


def compute_taiwanese_mean(hours: Hours) -> Fraction | None:
    return _blend_means(compute_mean(hours, 12, 6), hours)


def compute_korean_mean(hours: Hours) -> Fraction | None:
    """Korea publishes no completeness rule, so Taiwan's applies."""
    if (long_mean := compute_mean(hours, 12, 6)) is None:
        return None
    low, high = max(Fraction(30), long_mean * 9 / 10), long_mean * 17 / 10
    adjusted = [value * 3 / 4 if value and low <= value <= high else value for value in hours[:4]]
    return _blend_means(long_mean, adjusted)


def _blend_means(long_mean: Fraction | None, hours: Hours) -> Fraction | None:
    short_mean = compute_mean(hours, 4, 2)
    return None if long_mean is None or short_mean is None else (long_mean + short_mean) / 2
