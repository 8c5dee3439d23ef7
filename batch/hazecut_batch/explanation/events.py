"""Group episodes into events: runs from the build-up of a prominent peak to its clearing."""

import math
from collections.abc import Iterator, Sequence
from itertools import pairwise

import numpy as np
from numpy.typing import NDArray

from hazecut_core.analysis.levels import to_concentration, to_log
from hazecut_core.analysis.records import Episode
from hazecut_core.model.explanation import PollutantScale
from hazecut_core.model.time import DAY, HOUR

Floats = NDArray[np.float64]

# Hours of smoothing, and the minimum ratio of a peak to its base. The second scale adds short,
# sharp events outside those of the first.
_SCALES = ((24, 2.0), (3, 4.0))
_CUT_FRACTION = 0.6  # An event ends where the curve is this fraction of the prominence lower.
_MAX_GAP_SECONDS = DAY  # A longer gap ends an event, and so does as much clean air.
_MAX_EVENT_HOURS = 14 * 24  # A longer run is a season, and is split between its peaks.


def find_events(
    time: NDArray[np.int64], mean: Floats, episodes: Sequence[Episode], scale: PollutantScale
) -> list[range]:
    """Return each event's indices in `episodes`, in time order. Events share no episode.

    `mean` is the site's mean in each hour at `time` (Unix seconds), and covers `episodes`. Each
    event has an hour above `scale.unhealthy`.
    """
    starts = np.array([episode.start for episode in episodes], np.int64)
    ends = np.array([episode.end for episode in episodes], np.int64)
    midpoints, unhealthy = (starts + ends) / 2, scale.unhealthy
    episode_means = np.array([episode.mean_pm25 for episode in episodes])
    unhealthy_times = time[mean > unhealthy]
    is_assigned = np.zeros(len(episodes), bool)
    events = []
    for smoothing_hours, min_ratio in _SCALES:
        for start, peak, end, level in _iter_periods(time, mean, smoothing_hours, min_ratio):
            # An episode belongs to the period that holds its midpoint.
            first, stop = midpoints.searchsorted((start, end)).tolist()
            if first == stop:
                stop = int(starts.searchsorted(peak, "right"))
                first = stop - 1
            indices = np.arange(first, stop)
            polluted = indices[episode_means[indices] >= scale.clean]
            clearings = np.flatnonzero(
                starts[polluted[1:]] - ends[polluted[:-1]] > _MAX_GAP_SECONDS
            )
            for run in np.split(polluted, clearings + 1):
                # Smoothing widens a period into the low episodes on each side.
                members = run[episode_means[run] >= min(level, unhealthy)].tolist()
                if not members:
                    continue
                event = range(members[0], members[-1] + 1)
                low, high = unhealthy_times.searchsorted((starts[event[0]], ends[event[-1]]))
                if high > low and not is_assigned[event].any():
                    is_assigned[event] = True
                    events.append(event)
    events.sort(key=lambda event: event.start)
    return [_extend_event(event, episodes, is_assigned, unhealthy) for event in events]


def _iter_periods(
    time: NDArray[np.int64], mean: Floats, smoothing_hours: int, min_ratio: float
) -> Iterator[tuple[int, int, int, float]]:
    """Yield each disjoint period's start, peak and end (Unix seconds), and its lowest level."""
    gap_indices = np.flatnonzero(np.diff(time) > _MAX_GAP_SECONDS) + 1
    for segment_time, segment_mean in zip(
        np.split(time, gap_indices), np.split(mean, gap_indices), strict=True
    ):
        hours = np.arange(segment_time[0], segment_time[-1] + 1, HOUR)
        curve = to_log(
            _compute_moving_mean(np.interp(hours, segment_time, segment_mean), smoothing_hours)
        )
        for first, peak, stop in _merge_spans(curve, _find_peak_spans(curve, math.log(min_ratio))):
            level = float(to_concentration(curve[first:stop]).min())
            yield int(hours[first]), int(hours[peak]), int(hours[stop - 1]) + HOUR, level


def _compute_moving_mean(values: Floats, width: int) -> Floats:
    """Return the centered moving mean, over fewer values at each end."""
    sums = np.append(0, values.cumsum())
    firsts = np.arange(len(values)) - width // 2
    firsts, stops = firsts.clip(0), (firsts + width).clip(max=len(values))
    means: Floats = (sums[stops] - sums[firsts]) / (stops - firsts)
    return means


def _find_peak_spans(curve: Floats, min_prominence: float) -> list[tuple[int, int, int]]:
    """Return the first index, peak index and stop index of each prominent peak of `curve`.

    This is topographic prominence, as in `scipy.signal`, whose import takes longer than the whole
    explanation. A side that reaches the end of `curve` is ignored, so that an event in progress
    is found.
    """
    spans = []
    for peak in _find_candidate_peaks(curve, min_prominence):
        left = curve[max(0, peak - _MAX_EVENT_HOURS) : peak + 1][::-1]
        right = curve[peak : peak + _MAX_EVENT_HOURS + 1]
        sides = [side[: _count_leading(side <= curve[peak])] for side in (left, right)]
        is_open = (len(sides[0]) == peak + 1, len(sides[1]) == len(curve) - peak)
        bases = [float(side.min()) for side in sides]
        closed_bases = [base for base, opened in zip(bases, is_open, strict=True) if not opened]
        prominence = curve[peak] - max(closed_bases, default=min(bases))
        if prominence >= min_prominence:
            level = curve[peak] - _CUT_FRACTION * prominence
            before, after = (_count_leading(side >= level) for side in sides)
            spans.append((peak + 1 - before, peak, peak + after))
    return spans


def _find_candidate_peaks(curve: Floats, min_change: float) -> list[int]:
    """Return the highest index between consecutive reversals of at least `min_change`."""
    peaks, values = [], curve.tolist()
    extreme, is_rising = 0, True
    for index, value in enumerate(values):
        excess = (value - values[extreme]) * (1 if is_rising else -1)
        if excess > 0:
            extreme = index
        elif excess <= -min_change:
            if is_rising:
                peaks.append(extreme)
            extreme, is_rising = index, not is_rising
    return [*peaks, extreme] if is_rising else peaks


def _count_leading(mask: NDArray[np.bool_]) -> int:
    return len(mask) if mask.all() else int(mask.argmin())


def _merge_spans(
    curve: Floats, spans: Sequence[tuple[int, int, int]]
) -> Iterator[tuple[int, int, int]]:
    """Merge overlapping `spans`, then split any that is too long."""
    groups: list[tuple[int, int, list[int]]] = []
    for first, peak, stop in sorted(spans):
        if groups and first < groups[-1][1]:
            group_first, group_stop, peaks = groups.pop()
            groups.append((group_first, max(stop, group_stop), sorted([*peaks, peak])))
        else:
            groups.append((first, stop, [peak]))
    for first, stop, peaks in groups:
        yield from _split_span(curve, first, stop, peaks)


def _split_span(
    curve: Floats, first: int, stop: int, peaks: list[int]
) -> Iterator[tuple[int, int, int]]:
    """Split [`first`, `stop`) at the deepest minimum between `peaks`, while it is too long."""
    if stop - first <= _MAX_EVENT_HOURS or len(peaks) == 1:
        yield first, max(peaks, key=curve.__getitem__), stop
        return
    minima = [left + int(curve[left:right].argmin()) for left, right in pairwise(peaks)]
    index = int(curve[minima].argmin())
    yield from _split_span(curve, first, minima[index], peaks[: index + 1])
    yield from _split_span(curve, minima[index], stop, peaks[index + 1 :])


def _extend_event(
    event: range, episodes: Sequence[Episode], is_assigned: NDArray[np.bool_], unhealthy: float
) -> range:
    """Add the unhealthy episodes that rise towards `event` or fall from it, and mark them."""
    edges = [event.start, event.stop - 1]
    for side, step in enumerate((-1, 1)):
        while 0 <= (index := edges[side] + step) < len(episodes) and not is_assigned[index]:
            outer, inner, other_edge = episodes[index], episodes[edges[side]], edges[1 - side]
            span = max(outer.end, episodes[other_edge].end) - min(
                outer.start, episodes[other_edge].start
            )
            is_adjacent = outer.end == inner.start or inner.end == outer.start
            is_slope = unhealthy < outer.mean_pm25 < inner.mean_pm25
            if not (is_adjacent and is_slope and span <= _MAX_EVENT_HOURS * HOUR):
                break
            edges[side], is_assigned[index] = index, True
    return range(edges[0], edges[1] + 1)
