"""Sets of sequence numbers, stored as ranges so that a contiguous backlog takes two integers."""

from collections.abc import Iterable, Iterator

from hazecut_core.model.wire import Ranges


class SequenceSet:
    """Immutable. `ranges` is sorted, disjoint and inclusive at both ends."""

    def __init__(self, ranges: Iterable[tuple[int, int]] = ()) -> None:
        self.ranges: Ranges = []
        for first, last in sorted(ranges):
            if first > last:
                continue
            if self.ranges and first <= self.ranges[-1][1] + 1:
                self.ranges[-1] = (self.ranges[-1][0], max(last, self.ranges[-1][1]))
            else:
                self.ranges.append((first, last))

    @classmethod
    def from_numbers(cls, numbers: Iterable[int]) -> "SequenceSet":
        return cls((number, number) for number in numbers)

    @classmethod
    def from_range(cls, start: int, stop: int) -> "SequenceSet":
        """Return the set of `range(start, stop)`."""
        return cls([(start, stop - 1)])

    def __len__(self) -> int:
        return sum(last - first + 1 for first, last in self.ranges)

    def __iter__(self) -> Iterator[int]:
        for first, last in self.ranges:
            yield from range(first, last + 1)

    def __contains__(self, number: int) -> bool:
        return any(first <= number <= last for first, last in self.ranges)

    def __or__(self, other: "SequenceSet") -> "SequenceSet":
        return SequenceSet(self.ranges + other.ranges)

    def __and__(self, other: "SequenceSet") -> "SequenceSet":
        return self - (self - other)

    def __sub__(self, other: "SequenceSet") -> "SequenceSet":
        remaining = []
        for first, last in self.ranges:
            start = first
            for other_first, other_last in other.ranges:
                if other_first <= last and other_last >= start:
                    remaining.append((start, other_first - 1))
                    start = other_last + 1
            remaining.append((start, last))
        return SequenceSet(remaining)
