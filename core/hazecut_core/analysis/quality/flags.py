"""The flags of a sensor-hour, and which of them are evidence of a sensor fault."""

from enum import IntEnum


class Flag(IntEnum):
    """Why a sensor-hour is excluded from frames. If several apply, the lowest number is used."""

    NONE = 0
    NO_POSITION = 1
    OUTSIDE_AREA = 2
    CANNOT_CORRECT = 3
    TOO_FEW_READINGS = 4
    OUT_OF_RANGE = 5
    ZERO = 6
    STUCK = 7
    DISAGREES = 8
    SPIKE = 9
    DIP = 10
    LOCAL = 11
    TOO_FEW_SENSORS = 12

    @property
    def label(self) -> str:
        """The text in the `flag` column: empty for `NONE`."""
        return self.name.lower().replace("_", " ") if self else ""


# Evidence of a sensor fault: `value` does not describe the air.
FAULT_LABELS = frozenset(
    flag.label
    for flag in (Flag.OUT_OF_RANGE, Flag.ZERO, Flag.STUCK, Flag.DISAGREES, Flag.SPIKE, Flag.DIP)
)

# No evidence of a fault, and `value` is a corrected measurement of the site's air.
VALID_LABELS = frozenset(
    flag.label for flag in (Flag.NONE, Flag.TOO_FEW_READINGS, Flag.LOCAL, Flag.TOO_FEW_SENSORS)
)
