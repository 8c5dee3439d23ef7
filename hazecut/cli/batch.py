"""`hazecut batch`: run the nightly batch once."""

import sys
import time
from contextlib import suppress
from typing import Annotated

import typer

from hazecut.cli.options import DEFAULT_CONFIG, Config
from hazecut.progress import show_progress, track_progress
from hazecut_core.errors import HazecutError


def run_batch_command(
    site_name: Annotated[
        str | None, typer.Option("--site", metavar="NAME", help="Only this site.")
    ] = None,
    config: Config = DEFAULT_CONFIG,
) -> None:
    """Run the nightly batch once: GEIs, episode types, events and station clusters."""
    from hazecut.maintenance import maintain_store
    from hazecut_batch.nightly.runner import format_outcome, run_batch
    from hazecut_core.config.loading import load_settings
    from hazecut_core.storage.factory import open_store
    from hazecut_stream.health.single_writer import SiteLockedError
    from hazecut_stream.rebuild import update_derived_data

    settings = load_settings(config)
    sites = settings.sites if site_name is None else (settings.get_site(site_name),)
    failures = {}
    with open_store(settings) as store:
        for site in track_progress(sites, "Deriving new hours"):
            try:
                with suppress(SiteLockedError):  # That processor keeps the site up to date.
                    update_derived_data(settings, store, site)
            except HazecutError as error:
                failures[site.name] = str(error)
        derived_sites = [site for site in sites if site.name not in failures]
        with show_progress("Typing episodes and clustering stations"):
            outcomes = run_batch(settings, store, time.time(), derived_sites) | failures
        with show_progress("Archiving readings"):
            maintain_store(settings, store, derived_sites, time.time())
    for name, outcome in outcomes.items():
        if isinstance(outcome, str):
            print(f"hazecut: {format_outcome(name, outcome)}", file=sys.stderr)
            continue
        print(format_outcome(name, outcome))
        for episode_type in outcome.typing.types:
            print(f"  {episode_type.number}. {episode_type.name}: {episode_type.description}")
        for description in outcome.explanation.events["description"][:1]:
            print(f"  The worst event: {description}")
    if any(isinstance(outcome, str) for outcome in outcomes.values()):
        raise typer.Exit(1)
