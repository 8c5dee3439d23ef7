"""Score every detector on labelled readings, and suggest settings."""

from dataclasses import dataclass

import polars as pl
from msgspec.structs import replace

from hazecut.analysis.inputs import prepare_inputs
from hazecut.analysis.options import AnalysisOptions
from hazecut.progress import track_progress
from hazecut_core.analysis.detectors.base import Clip
from hazecut_core.analysis.detectors.scoring import Transition
from hazecut_core.analysis.detectors.tuning import MIN_TUNING_LABELS, Evaluation, evaluate_detector
from hazecut_core.analysis.pipeline import Pipeline
from hazecut_core.analysis.settings import DETECTORS, AnalysisSettings
from hazecut_core.errors import HazecutError
from hazecut_core.formatting import format_count
from hazecut_core.model.time import format_iso, truncate_to_hour
from hazecut_core.readers.files import Readings

_SCORE_COLUMNS = [
    "found",
    "precision",
    "recall",
    "f1",
    "frame_precision",
    "frame_recall",
    "frame_f1",
]
_TUNING_COLUMNS = ["sensitivity", "min_episode_hours", "held_out_f1", "held_out_f1_untuned"]


@dataclass(frozen=True)
class DetectorComparison:
    settings: AnalysisSettings
    transitions: list[Transition]
    unmatched_label_count: int  # Labels at hours that have no frame.
    evaluations: list[Evaluation]

    def build_table(self) -> pl.DataFrame:
        """Return one row of scores per detector."""
        rows = []
        for each in self.evaluations:
            row: list[object] = [each.detector, each.events.found]
            for score in (each.events, each.frames):
                row += [score.precision, score.recall, score.f1]
            row.append(each.lag_hours)
            if tuning := each.tuning:
                row += [tuning.settings.sensitivity, tuning.settings.min_episode_hours]
                row += [tuning.second_half.f1, tuning.second_half_untuned.f1]
            rows.append(row)
        names = ["detector", *_SCORE_COLUMNS, "lag_hours", *_TUNING_COLUMNS][: len(rows[0])]
        table = pl.DataFrame(rows, names, orient="row")
        return table.with_columns(pl.col(pl.Float64).round(3))

    def format_report(self) -> list[str]:
        """Return the lines that `hazecut evaluate` prints."""
        table, labels = self.build_table(), self.transitions
        lines = [
            f"Scored {format_count(len(labels), 'label')}, {format_iso(labels[0].start)} to "
            f"{format_iso(labels[-1].settled)}"
            + (
                f"; left out {self.unmatched_label_count:,} at hours with no frame"
                if self.unmatched_label_count
                else ""
            ),
            "A boundary matches a label within an hour. The frame scores are the paper's count.",
            *_format_table(table.select("detector", *_SCORE_COLUMNS, "lag_hours")),
        ]
        if len(labels) < MIN_TUNING_LABELS:
            return [*lines, f"Suggesting settings takes at least {MIN_TUNING_LABELS} labels."]
        return [
            *lines,
            f"Tuned on the labels before {format_iso(labels[len(labels) // 2].start)}, "
            "and scored on the rest:",
            *_format_table(table.select("detector", *_TUNING_COLUMNS)),
            *self._suggest_settings(),
        ]

    def _suggest_settings(self) -> list[str]:
        """Select on the first half of the labels; the held-out half can only reject the choice."""
        tunings = {each.detector: each.tuning for each in self.evaluations if each.tuning}
        best = max(tunings.values(), key=lambda tuning: tuning.first_half.f1)
        tuned_f1, current_f1 = (
            best.second_half.f1,
            tunings[self.settings.detector].second_half_untuned.f1,
        )
        if tuned_f1 <= current_f1:
            return [
                f"Suggested: keep these settings "
                f"(held-out F1 {current_f1:.3f}; tuned, {tuned_f1:.3f})."
            ]
        return [
            f"Suggested, with a held-out F1 of {tuned_f1:.3f} against {current_f1:.3f} now:",
            "",
            "[site.analysis]",
            f'detector = "{best.settings.detector}"',
            f"sensitivity = {best.settings.sensitivity}",
            f"min_episode_hours = {best.settings.min_episode_hours}",
        ]


def compare_detectors(
    readings: Readings, options: AnalysisOptions, labels: pl.DataFrame
) -> DetectorComparison:
    """Score each detector on `readings` against `labels`, which has `start` and `settled`."""
    clips: list[Clip] = []
    settings = options.settings
    means, area = prepare_inputs(readings, options)
    hours = (
        Pipeline(area, readings.locations, settings).process_hours(means, clips.append).frames.time
    )
    label_times = labels.select(pl.col("start", "settled").dt.epoch("s")).rows()
    labelled = sorted({Transition(*map(truncate_to_hour, row)) for row in label_times})
    frame_hours = set(hours.tolist())
    transitions = [each for each in labelled if frame_hours.intersection(each)]
    if not transitions:
        span = f"{format_iso(hours[0])} to {format_iso(hours[-1])}" if len(hours) else "none"
        raise HazecutError(f"no label falls on a frame (labels: {len(labelled)}; frames: {span})")
    # A threshold that was set is in the units of one detector.
    candidates = [
        settings if name == settings.detector else replace(settings, detector=name, threshold=None)
        for name in DETECTORS
    ]
    evaluations = [
        evaluate_detector(clips, transitions, each)
        for each in track_progress(candidates, "Scoring")
    ]
    return DetectorComparison(settings, transitions, len(labelled) - len(transitions), evaluations)


def _format_table(table: pl.DataFrame) -> list[str]:
    """Return the lines of `table`, between two empty lines."""
    with pl.Config(
        tbl_formatting="NOTHING",
        tbl_hide_column_data_types=True,
        tbl_hide_dataframe_shape=True,
        tbl_cols=-1,
        tbl_width_chars=200,
        tbl_cell_numeric_alignment="RIGHT",
        float_precision=3,
    ):
        return ["", *(line.rstrip() for line in str(table).splitlines()), ""]
