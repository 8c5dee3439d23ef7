"""Build the documents that explain episodes: events, phases, associations and hot spots."""

from collections.abc import Sequence

import polars as pl

from hazecut_core.analysis.records import Episode
from hazecut_core.config.sensors_file import load_site_locations
from hazecut_core.config.settings import Site
from hazecut_core.model.explanation import Explanation
from hazecut_core.model.regions import describe_bearing
from hazecut_core.storage.base import Store
from hazecut_core.storage.queries.current_episode import read_current_episode
from hazecut_core.storage.queries.runs import load_explanation
from hazecut_view.documents.builders import Document


def build_events_document(explanation: Explanation, unhealthy: float) -> Document:
    """List the events, worst first, with the significant associations and the hot spots.

    `unhealthy` is the level in µg/m³ above which an event's excess is summed.
    """
    associations = explanation.associations.filter("significant")
    return {
        "unhealthy": unhealthy,
        "events": [_add_from_region(row) for row in explanation.events.to_dicts()],
        "associations": associations.sort("lift", descending=True).to_dicts(),
        "tested_count": len(explanation.associations),
        "hot_spots": explanation.hot_spots.to_dicts(),
    }


def build_episode_rows(episodes: Sequence[Episode], explanation: Explanation) -> list[Document]:
    """Add to each of `episodes` its row of `explanation`, if it has one."""
    selected = explanation.episodes.filter(pl.col("start").is_in([each.start for each in episodes]))
    rows = {row["start"]: _add_from_region(row) for row in selected.to_dicts()}
    return [vars(episode) | rows.get(episode.start, {}) for episode in episodes]


def read_explained_episodes(
    store: Store, site: Site, episodes: Sequence[Episode], now: float
) -> list[Document]:
    """Explain `episodes` from the last nightly run, and the one in progress at `now` afresh."""
    rows = build_episode_rows(episodes, load_explanation(store, site.name))
    current = read_current_episode(store, site, load_site_locations(site), now) if rows else None
    if current and current.start == rows[-1]["start"]:
        rows[-1] |= {"phase": current.phase, "provisional": True}
        if current.transport:
            rows[-1] |= _add_from_region(vars(current.transport))
    return rows


def read_events(store: Store, site: Site) -> Document:
    return build_events_document(load_explanation(store, site.name), site.alerts.unhealthy)


def _add_from_region(row: Document) -> Document:
    degrees = row["from_direction"]
    return row | {"from_region": None if degrees is None else describe_bearing(degrees)}
