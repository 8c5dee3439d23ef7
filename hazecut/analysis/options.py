"""Resolve the options of `analyze` and `evaluate` against a site's settings and the defaults."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import msgspec

from hazecut.analysis.pollutant import adapt_settings
from hazecut_core.analysis.settings import AnalysisSettings
from hazecut_core.config.loading import load_settings
from hazecut_core.config.settings import Site
from hazecut_core.model.pollutants import Pollutant, find_pollutant

_PAPER_SETTINGS: dict[str, Any] = {"checks": False, "gridding": "idw", "detector": "hd"}


@dataclass(frozen=True)
class AnalysisOptions:
    """Resolved options. A `centre`, `size_km` or `types` of None is fitted to the readings."""

    settings: AnalysisSettings
    site: Site | None
    model: str | None
    seed: int
    paper: bool
    centre: tuple[float, float] | None = None
    size_km: float | None = None
    cells: int = 10
    types: int | None = None
    pollutant: Pollutant | None = None  # None is PM2.5.

    @property
    def quantity(self) -> str:
        """The name of the analyzed quantity."""
        return self.pollutant.name if self.pollutant else "pm25"


def resolve_options(
    config: Path | None,
    site_name: str | None,
    *,
    centre: tuple[float, float] | None = None,
    size_km: float | None = None,
    cells: int | None = None,
    types: int | None = None,
    settings: AnalysisSettings | None = None,
    detector: str | None = None,
    sensitivity: float | None = None,
    paper: bool = False,
    model: str | None = None,
    seed: int = 0,
    pollutant: str = "pm25",
) -> AnalysisOptions:
    """Fill each option that is None from the site `site_name` of `config`, else with its default.

    `paper` applies the published pipeline to `settings`; `detector` and `sensitivity` override it.
    """
    site = load_settings(config).get_site(site_name) if config else None
    is_from_site = settings is None
    settings = settings or (site.analysis if site else AnalysisSettings())
    fields = msgspec.structs.asdict(settings) | (_PAPER_SETTINGS if paper else {})
    fields |= _drop_unset(detector=detector, sensitivity=sensitivity)
    options: dict[str, Any] = vars(site.area) | {"types": site.types.count} if site else {}
    options |= _drop_unset(centre=centre, size_km=size_km, cells=cells, types=types)
    if selected := find_pollutant(pollutant):
        fields |= adapt_settings(settings, selected, is_from_site)
        options["pollutant"] = selected
    return AnalysisOptions(AnalysisSettings(**fields), site, model, seed, paper, **options)


def _drop_unset(**options: Any) -> dict[str, Any]:
    return {name: value for name, value in options.items() if value is not None}
