"""The pollutants that `analyze` accepts besides PM2.5, with their levels and words."""

from dataclasses import dataclass

from hazecut_core.errors import HazecutError
from hazecut_core.model.explanation import PollutantScale


@dataclass(frozen=True)
class Pollutant:
    """`name` is the quantity. Concentrations are in µg/m³.

    `band_edges` are the upper bounds of the bands good, fair, moderate, poor and very poor. The
    second equals the WHO's short-term guideline of 2021. Up to `noise_floor`, a working gas
    monitor can repeat one value for a day.
    """

    name: str
    label: str
    band_edges: tuple[int, int, int, int, int]
    noise_floor: float = 0.0
    guideline_hours: int = 24  # The averaging period of the WHO's guideline.

    @property
    def levels(self) -> tuple[float, ...]:
        """The lower bounds of the ten levels: the four lowest bands are halved."""
        good, fair, moderate, poor, very_poor = self.band_edges
        bands = ((0, good), (good, fair), (fair, moderate), (moderate, poor))
        halves = (bound for low, high in bands for bound in (low, (low + high) / 2))
        return tuple(map(float, (*halves, poor, very_poor)))

    @property
    def scale(self) -> PollutantScale:
        """Air is unhealthy from the band poor, and very unhealthy at twice that, as for PM2.5."""
        _, guideline, unhealthy, *_ = self.band_edges
        grades = {0: "low", guideline: "raised", unhealthy: "high", 2 * unhealthy: "very high"}
        return PollutantScale(
            label=self.label,
            unhealthy=unhealthy,
            grades=tuple((bound, f"{word} {self.label}") for bound, word in grades.items()),
            mixed_grade=f"partly raised {self.label}",
        )


# The hourly bands of the European Air Quality Index (ETC HE Report 2024/17).
POLLUTANTS = {
    pollutant.name: pollutant
    for pollutant in (
        Pollutant("pm10", "PM10", (15, 45, 120, 195, 270)),
        Pollutant("no2", "NO₂", (10, 25, 60, 100, 150), noise_floor=5),
        Pollutant("o3", "O₃", (60, 100, 120, 160, 180), noise_floor=5, guideline_hours=8),
        Pollutant("so2", "SO₂", (20, 40, 125, 190, 275), noise_floor=5),
        # That index omits CO. These are India's band "good", then the WHO's daily guideline, its
        # interim target, and its guidelines for 8 hours and for 1 hour.
        Pollutant("co", "CO", (1000, 4000, 7000, 10_000, 30_000), noise_floor=500),
    )
}


def find_pollutant(name: str) -> Pollutant | None:
    """Return the pollutant `name`, in any letter case, or None for PM2.5."""
    key = name.casefold().replace(".", "")
    if key != "pm25" and key not in POLLUTANTS:
        raise HazecutError(
            f"--pollutant must be one of pm25, {', '.join(POLLUTANTS)}, which have published "
            f"health levels, not {name!r}"
        )
    return POLLUTANTS.get(key)
