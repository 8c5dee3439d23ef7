"""Score detected boundaries against labeled transitions."""

from bisect import bisect_left
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

from hazecut_core.model.time import HOUR


class Transition(NamedTuple):
    start: int  # The new episode's first hour.
    settled: int  # The first hour with no contribution from the previous episode.

    @property
    def window(self) -> tuple[int, int]:
        """The first and last hour at which a boundary matches."""
        return self.start - HOUR, self.settled + HOUR


@dataclass(frozen=True)
class Score:
    matched: int
    found: int
    labelled: int

    @property
    def precision(self) -> float:
        return self.matched / max(self.found, 1)

    @property
    def recall(self) -> float:
        return self.matched / max(self.labelled, 1)

    @property
    def f1(self) -> float:
        return 2 * self.matched / max(self.found + self.labelled, 1)


def score_events(times: Sequence[int], transitions: Sequence[Transition]) -> Score:
    """Match boundary `times` in Unix seconds to `transitions`, one to one."""
    unmatched = sorted(times)
    # Greedy matching in order of window end maximizes the number of matches.
    for first, last in sorted(
        (label.window for label in transitions), key=lambda window: window[1]
    ):
        index = bisect_left(unmatched, first)
        if index < len(unmatched) and unmatched[index] <= last:
            del unmatched[index]
    return Score(len(times) - len(unmatched), len(times), len(transitions))


def score_frames(times: Sequence[int], transitions: Sequence[Transition]) -> Score:
    """Score `times` per frame, as the paper does: every hour of a transition is a cut."""
    cuts = {hour for start, settled in transitions for hour in range(start, settled + 1, HOUR)}
    return Score(len(cuts.intersection(times)), len(times), len(cuts))
