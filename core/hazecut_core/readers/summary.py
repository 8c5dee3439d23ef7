"""Record what the reader read, assumed and dropped."""

from collections import Counter
from dataclasses import dataclass, field

import polars as pl

from hazecut_core.formatting import format_list

UNREAD_COLUMNS = "Columns not read"
UNREAD_PARAMETERS = "Parameters not read"

_MAX_LISTED = 5
_MAX_LISTED_UNREAD = 60


@dataclass
class ReadSummary:
    file_counts: Counter[str] = field(default_factory=Counter)  # File count by publisher.
    dropped: Counter[str] = field(default_factory=Counter)  # Row or value count by reason.
    examples: dict[str, str] = field(default_factory=dict)
    notes: dict[str, list[str]] = field(default_factory=dict)  # The subjects of each message.

    def count_dropped(self, reason: str, count: int, example: str | None = None) -> None:
        if count:
            self.dropped[reason] += count
            if example:
                self.examples.setdefault(reason, example)

    def count_dropped_cells(self, reason: str, rows: pl.DataFrame, column: str) -> None:
        """Count `rows`, which have `file`, with the first cell of `column` as the example."""
        if rows.height:
            self.count_dropped(reason, rows.height, describe_first_cell(rows, column))

    def add_note(self, message: str, *subjects: str) -> None:
        if subjects:
            self.notes[message] = list(dict.fromkeys([*self.notes.get(message, []), *subjects]))

    def merge_summary(self, other: "ReadSummary") -> None:
        for reason, count in other.dropped.items():
            self.count_dropped(reason, count, other.examples.get(reason))
        for message, subjects in other.notes.items():
            self.add_note(message, *subjects)

    def format_lines(self) -> list[str]:
        limits = dict.fromkeys((UNREAD_COLUMNS, UNREAD_PARAMETERS), _MAX_LISTED_UNREAD)
        return [
            *(
                f"{message}: {format_list(subjects, limits.get(message, _MAX_LISTED))}"
                for message, subjects in self.notes.items()
            ),
            *(
                f"Left out, {reason}: {count:,}"
                + (f", such as {self.examples[reason]}" if reason in self.examples else "")
                for reason, count in self.dropped.items()
            ),
        ]


def describe_first_cell(rows: pl.DataFrame, column: str) -> str:
    """Return the first cell of `column` in `rows` with its `file`, for messages."""
    return f"{str(rows[column][0])[:60]!r} in {rows['file'][0]}"
