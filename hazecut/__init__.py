"""Pollution as a video: hourly frames, episode boundaries and types.

Each name is imported when first used, so that the command line starts quickly.
"""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from hazecut.analysis.result import Result as Result
    from hazecut.api import analyze as analyze
    from hazecut.api import forecast as forecast
    from hazecut.api import load as load
    from hazecut.api import read as read
    from hazecut.api import save as save
    from hazecut.forecasting import ForecastResult as ForecastResult
    from hazecut.plots import plot_calendar as plot_calendar
    from hazecut.plots import plot_frame as plot_frame
    from hazecut.plots import plot_gei as plot_gei
    from hazecut.plots import plot_polar as plot_polar
    from hazecut.plots import plot_time_variation as plot_time_variation
    from hazecut.plots import plot_timeline as plot_timeline
    from hazecut_batch.estimators import MVMTC as MVMTC
    from hazecut_batch.estimators import EpisodeTypes as EpisodeTypes
    from hazecut_core.analysis.air_quality.aqi import compute_aqi as compute_aqi
    from hazecut_core.analysis.detectors import open_detector as open_detector
    from hazecut_core.analysis.settings import AnalysisSettings as AnalysisSettings
    from hazecut_core.errors import HazecutError as HazecutError

    __version__: str

_EXPORT_MODULES = {
    **dict.fromkeys(("read", "analyze", "forecast", "save", "load"), "hazecut.api"),
    **dict.fromkeys(("plot_frame", "plot_gei", "plot_timeline"), "hazecut.plots"),
    **dict.fromkeys(("plot_time_variation", "plot_calendar", "plot_polar"), "hazecut.plots"),
    **dict.fromkeys(("MVMTC", "EpisodeTypes"), "hazecut_batch.estimators"),
    "ForecastResult": "hazecut.forecasting",
    "Result": "hazecut.analysis.result",
    "compute_aqi": "hazecut_core.analysis.air_quality.aqi",
    "open_detector": "hazecut_core.analysis.detectors",
    "AnalysisSettings": "hazecut_core.analysis.settings",
    "HazecutError": "hazecut_core.errors",
}


def __getattr__(name: str) -> object:
    if name == "__version__":
        return import_module("importlib.metadata").version("hazecut")
    if name not in _EXPORT_MODULES:
        raise AttributeError(f"module 'hazecut' has no attribute {name!r}")
    return getattr(import_module(_EXPORT_MODULES[name]), name)


def __dir__() -> list[str]:
    return sorted([*_EXPORT_MODULES, "__version__"])
