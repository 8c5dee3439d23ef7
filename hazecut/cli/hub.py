"""`hazecut up`, `stream` and `rebuild`."""

from typing import Annotated

import typer

from hazecut.cli.options import DEFAULT_CONFIG, Config
from hazecut.cli.service import init_service
from hazecut.progress import show_progress

SiteNames = Annotated[
    list[str] | None,
    typer.Option("--site", metavar="NAME", help="Only this site. May be repeated."),
]


def start_hub(config: Config = DEFAULT_CONFIG) -> None:
    """Run the whole hub: broker, stream processor, nightly batch and page."""
    stop = init_service()

    from hazecut.hub import run_hub
    from hazecut_core.config.loading import load_settings

    run_hub(load_settings(config), stop)


def start_processor(config: Config = DEFAULT_CONFIG, site_names: SiteNames = None) -> None:
    """Run the stream processor alone."""
    stop = init_service()

    from hazecut.hub import run_stream
    from hazecut_core.config.loading import load_settings

    settings = load_settings(config)
    run_stream(
        settings, [settings.get_site(name) for name in site_names] if site_names else None, stop
    )


def rebuild_sites(config: Config = DEFAULT_CONFIG, site_names: SiteNames = None) -> None:
    """Derive frames, boundaries and episodes again from the stored readings."""
    from hazecut.rebuild import rebuild_site
    from hazecut_core.config.loading import load_settings
    from hazecut_core.formatting import format_count
    from hazecut_core.storage.factory import open_store

    settings = load_settings(config)
    sites = [settings.get_site(name) for name in site_names] if site_names else settings.sites
    with open_store(settings) as store:
        for site in sites:
            with show_progress("Rebuilding"):
                result = rebuild_site(settings, store, site)
            print(
                f"{site.name}: {format_count(result.frame_count, 'frame')}, "
                f"{format_count(result.boundary_count, 'boundary', 'boundaries')}, "
                f"{format_count(result.episode_count, 'episode')}"
            )
