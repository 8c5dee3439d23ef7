"""Evaluate a detector on labels: tune it on the first half, and score it on the second."""

from collections.abc import Sequence
from dataclasses import dataclass
from statistics import median

from msgspec.structs import replace

from hazecut_core.analysis.detectors import open_detector
from hazecut_core.analysis.detectors.base import MAX_LAG_HOURS, Clip
from hazecut_core.analysis.detectors.scoring import Score, Transition, score_events, score_frames
from hazecut_core.analysis.records import Boundary
from hazecut_core.analysis.settings import AnalysisSettings, DetectorName
from hazecut_core.model.time import HOUR

MIN_TUNING_LABELS = 10

# Ordered by distance from the default; the earlier value wins a tie.
_SEARCH_GRID: dict[str, tuple[float, ...]] = {
    "min_episode_hours": (2, 3, 4),
    "sensitivity": (1.0, 1.4, 0.7, 2.0, 0.5, 3.0, 0.35),
}


@dataclass(frozen=True)
class Tuning:
    settings: AnalysisSettings
    first_half: Score
    second_half: Score
    second_half_untuned: Score


@dataclass(frozen=True)
class Evaluation:
    detector: DetectorName
    events: Score
    frames: Score
    lag_hours: float | None  # The median of `detected_at` minus `time`.
    tuning: Tuning | None  # None with too few transitions.


def detect_boundaries(clips: Sequence[Clip], settings: AnalysisSettings) -> list[Boundary]:
    detector = open_detector(settings)
    return [boundary for clip in clips for boundary in detector.process_clip(clip)[1]]


def evaluate_detector(
    clips: Sequence[Clip], transitions: Sequence[Transition], settings: AnalysisSettings
) -> Evaluation:
    """Score the detector in `settings` on `clips`, within the period that `transitions` span."""
    boundaries = _select_labeled_period(detect_boundaries(clips, settings), transitions)
    times = [boundary.time for boundary in boundaries]
    lags = [(boundary.detected_at - boundary.time) / HOUR for boundary in boundaries]
    tuning = None
    if len(transitions) >= MIN_TUNING_LABELS:
        first, second = transitions[: len(transitions) // 2], transitions[len(transitions) // 2 :]
        tuned, fitted = tune_settings(clips, first, settings)
        held_out = _score_boundaries(detect_boundaries(clips, tuned), second)
        tuning = Tuning(tuned, fitted, held_out, _score_boundaries(boundaries, second))
    return Evaluation(
        settings.detector,
        score_events(times, transitions),
        score_frames(times, transitions),
        median(lags) if lags else None,
        tuning,
    )


def tune_settings(
    clips: Sequence[Clip], transitions: Sequence[Transition], settings: AnalysisSettings
) -> tuple[AnalysisSettings, Score]:
    """Maximize F1 on `transitions` by coordinate search, starting from `settings`."""
    end = transitions[-1].window[1] + MAX_LAG_HOURS * HOUR
    clips = [clip for clip in clips if not len(clip.time) or clip.time[0] <= end]
    best = _score_boundaries(detect_boundaries(clips, settings), transitions)
    for name, values in _SEARCH_GRID.items():
        for trial in [
            replace(settings, **{name: v}) for v in values if v != getattr(settings, name)
        ]:
            if (
                score := _score_boundaries(detect_boundaries(clips, trial), transitions)
            ).f1 > best.f1:
                settings, best = trial, score
    return settings, best


def _score_boundaries(boundaries: Sequence[Boundary], transitions: Sequence[Transition]) -> Score:
    return score_events(
        [cut.time for cut in _select_labeled_period(boundaries, transitions)], transitions
    )


def _select_labeled_period(
    boundaries: Sequence[Boundary], transitions: Sequence[Transition]
) -> list[Boundary]:
    first, last = transitions[0].window[0], transitions[-1].window[1]
    return [boundary for boundary in boundaries if first <= boundary.time <= last]
