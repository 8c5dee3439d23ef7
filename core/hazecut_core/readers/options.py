"""Options that resolve what a file leaves ambiguous."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal, get_args

from hazecut_core.errors import HazecutError
from hazecut_core.model.time import check_timezone
from hazecut_core.readers.headers import QUANTITY_PATTERNS, ROLE_PATTERNS

DateOrder = Literal["dmy", "mdy", "ymd"]
DecimalMark = Literal["point", "comma"]
StampConvention = Literal["start", "end"]


@dataclass(frozen=True)
class ReadOptions:
    timezone: str | None = None  # Of times that are not marked as UTC or with an offset.
    columns: Mapping[str, str] = field(default_factory=dict)  # Role or quantity to header.
    date_order: DateOrder | None = None
    decimal: DecimalMark | None = None
    encoding: str | None = None
    stamps: StampConvention | None = None  # Which end of its averaging period a time names.
    has_sensors_file: bool = False  # `columns` may then refer to that file.
    quantities: tuple[str, ...] | None = None  # Of a file that has any of these, read no others.
    for_frames: bool = False  # Drop daily means, and clip negative noise to zero.
    spill_directory: Path | None = None  # For readings that would otherwise be held in memory.

    def __post_init__(self) -> None:
        if self.timezone is not None:
            check_timezone(self.timezone)
        choices = [
            ("the NAME of --column", name, [*ROLE_PATTERNS, *QUANTITY_PATTERNS])
            for name in self.columns
        ]
        choices.append(("--date-order", self.date_order or "dmy", [*get_args(DateOrder)]))
        choices.append(("--decimal", self.decimal or "point", [*get_args(DecimalMark)]))
        choices.append(("--stamps", self.stamps or "start", [*get_args(StampConvention)]))
        for option, value, allowed in choices:
            if value not in allowed:
                raise HazecutError(f"{option} must be one of {', '.join(allowed)}, not {value!r}")
