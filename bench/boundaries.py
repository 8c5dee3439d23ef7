"""The quality of boundaries and sensor checks: `python -m bench.boundaries`."""

from itertools import pairwise

import numpy as np
import ruptures

from bench import datasets
from bench.timing import print_table
from hazecut_core.analysis.detectors.scoring import score_events
from hazecut_core.analysis.detectors.tuning import detect_boundaries, tune_settings
from hazecut_core.analysis.levels import to_log
from hazecut_core.analysis.quality.flags import FAULT_LABELS
from hazecut_core.analysis.settings import DETECTORS, AnalysisSettings
from hazecut_core.model.time import HOUR

PAPER_DETECTORS = DETECTORS[1:]


def build_idw_signal(network, checks):
    """Times and `log(pm25 + 3)` of inverse-distance frames, scaled to one cell."""
    frames = network.run_pipeline(gridding="idw", checks=checks).frames
    return frames.time, to_log(frames.pm25).reshape(len(frames.time), -1) / network.area.cells


def detect_offline_boundaries(signal, penalties):
    # Twenty principal components hold nearly all of the variance, and are five times as quick.
    centered = signal - signal.mean(axis=0)
    axes = np.linalg.eigh(centered.T @ centered)[1][:, -20:]
    search = ruptures.KernelCPD("linear", min_size=2).fit(centered @ axes)
    return [np.array(search.predict(pen=penalty)[:-1]) for penalty in penalties]


def compute_residual_variance(signal, indices):
    edges = [0, *indices, len(signal)]
    return sum(signal[a:b].var(axis=0).sum() * (b - a) for a, b in pairwise(edges))


def compute_lags(boundaries):
    return np.array([(boundary.detected_at - boundary.time) // HOUR for boundary in boundaries])


def score_labeled_town(network):
    """F1 of the default detector as shipped. The baselines are tuned on this same town."""
    clips, truth = [], network.transitions
    detected = network.run_pipeline(clips.append).boundaries
    abrupt = {start for start, settled in truth if start == settled}
    hours = compute_lags(detected)
    time, signal = build_idw_signal(network, checks=True)
    offline = detect_offline_boundaries(signal, (0.06, 0.1, 0.16, 0.25, 0.4))
    scores = [
        score_events([boundary.time for boundary in detected], truth),
        *(
            tune_settings(clips, truth, AnalysisSettings(detector=name))[1]
            for name in PAPER_DETECTORS
        ),
        max(
            (score_events(time[indices].tolist(), truth) for indices in offline), key=lambda s: s.f1
        ),
    ]
    abrupt_lags = compute_lags([boundary for boundary in detected if boundary.time in abrupt])
    return [
        network.name,
        *(f"{score.f1:.3f}" for score in scores),
        f"{np.median(hours):g}, {hours.max()}, {np.median(abrupt_lags):g}",
    ]


def score_real_network(network):
    """Residual variance within episodes, relative to the optimum for as many boundaries."""
    time, signal = build_idw_signal(network, checks=False)
    optimal = detect_offline_boundaries(signal, np.geomspace(0.1, 3, 12))[::-1]
    curve = np.log(
        [(len(indices), compute_residual_variance(signal, indices)) for indices in optimal]
    ).T

    def format_cell(indices):
        min_variance = np.exp(np.interp(np.log(len(indices)), *curve, left=np.nan, right=np.nan))
        return f"{compute_residual_variance(signal, indices) / min_variance:.2f} ({len(indices):,})"

    clips = []
    network.run_pipeline(clips.append)
    detected = [detect_boundaries(clips, AnalysisSettings(detector=name)) for name in DETECTORS]
    even = np.linspace(0, len(time), len(detected[0]) + 2).astype(int)[1:-1]
    return [
        network.name,
        *(format_cell(time.searchsorted([item.time for item in result])) for result in detected),
        format_cell(even),
        f"{np.median(compute_lags(detected[0])):g}, {compute_lags(detected[0]).max()}",
    ]


def score_quality_checks(network):
    hours = network.run_pipeline().sensor_hours
    flags = hours["flag"].to_numpy()
    is_listed = np.zeros(len(hours), bool)
    if network.faults is not None:
        is_listed = datasets.mask_listed_faults(network, hours)
    others = flags[~is_listed]
    recall = f"{(flags[is_listed] != '').mean():.2%}" if is_listed.any() else "not known"
    return [
        network.name,
        recall,
        f"{np.isin(others, list(FAULT_LABELS)).mean():.2%}",
        f"{(others == 'local').mean():.2%}",
    ]


def main():
    datasets.require_data()
    towns = [datasets.load_labeled_town("calm"), datasets.load_labeled_town("restless")]
    real = [datasets.load_krakow(), datasets.load_beijing()]
    # No constant was chosen on these seeds.
    unseen = [
        datasets.simulate_town("simulated, 8 sensors", seed=101, sensors=8),
        datasets.simulate_town("simulated, noisy", seed=102, unrest=3, noise=0.15),
    ]
    print_table(
        ["Boundary F1", *DETECTORS, "ruptures", "Lag in hours: median, most, median when abrupt"],
        map(score_labeled_town, towns + unseen),
    )
    print_table(
        ["Variance left (boundaries)", *DETECTORS, "even spacing", "Lag in hours: median, most"],
        map(score_real_network, real),
    )
    print_table(
        ["Sensor-hours flagged", "Of listed faults", "Others, as faults", "Others, as local"],
        map(score_quality_checks, towns + real),
    )


if __name__ == "__main__":
    main()
