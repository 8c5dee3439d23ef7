"""Boundary detectors: hourly frames in, back-dated boundaries out."""

from hazecut_core.analysis.detectors.base import Detector
from hazecut_core.analysis.detectors.contrast import ContrastDetector
from hazecut_core.analysis.detectors.paper import PaperDetector
from hazecut_core.analysis.settings import AnalysisSettings


def open_detector(settings: AnalysisSettings | None = None, state: bytes | None = None) -> Detector:
    """Create the detector that `settings` selects, restoring `state` from `Detector.save`."""
    settings = settings or AnalysisSettings()
    detector_class = ContrastDetector if settings.detector == "contrast" else PaperDetector
    return detector_class(settings, state)
