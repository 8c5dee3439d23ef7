"""`hazecut init`."""

import shlex
from pathlib import Path
from typing import Annotated
from urllib.parse import urlsplit

import typer

from hazecut.cli.area_options import Center, SizeKm, parse_center


def init_hub(
    directory: Annotated[Path, typer.Argument(metavar="DIR")],
    site: Annotated[
        str | None,
        typer.Option("--site", "--name", metavar="NAME", help="Default: the directory's name."),
    ] = None,
    centre: Center = None,
    size_km: SizeKm = None,
    cells: Annotated[int, typer.Option(metavar="N", help="Along each side.")] = 10,
    timezone: Annotated[str, typer.Option(metavar="ZONE", help="Such as Asia/Taipei.")] = "UTC",
    sensors: Annotated[
        Path | None,
        typer.Option(metavar="FILE", help="Positions: CSV with sensor,lat,lon."),
    ] = None,
    address: Annotated[
        str | None,
        typer.Option(metavar="HOST", help="By which nodes reach this machine. Turns Mosquitto on."),
    ] = None,
    tls_port: Annotated[int | None, typer.Option(metavar="PORT", help="For nodes.")] = None,
    broker_port: Annotated[int | None, typer.Option(metavar="PORT", help="On loopback.")] = None,
    broker: Annotated[str | None, typer.Option(metavar="URL", help="An external broker.")] = None,
    store: Annotated[str | None, typer.Option(metavar="URL", help="InfluxDB, for SQLite.")] = None,
    page: Annotated[str | None, typer.Option(metavar="HOST:PORT", help="Of the page.")] = None,
    ingest: Annotated[
        str | None, typer.Option(metavar="HOST:PORT", help="Turns HTTP push on.")
    ] = None,
    feed: Annotated[
        list[str] | None,
        typer.Option(metavar="KIND", help="sensor.community, openaq or open-meteo. Repeatable."),
    ] = None,
    index: Annotated[
        str | None,
        typer.Option(
            metavar="CODE", help="us, eu, tw, cn, in, uk, kr or ca. Default: by the time zone."
        ),
    ] = None,
    language: Annotated[str | None, typer.Option(metavar="CODE", help="en or zh-TW.")] = None,
    tile_url: Annotated[
        str | None,
        typer.Option(metavar="URL", help="Of the street map, or none. Default: OpenStreetMap."),
    ] = None,
) -> None:
    """Write the commented settings of a new hub with one site."""
    from hazecut.provisioning.hub_setup import OPENSTREETMAP_TILE_URL, create_hub
    from hazecut_core.analysis.air_quality.indices import INDICES
    from hazecut_core.config.feeds import FEED_SERVICES

    settings = create_hub(
        directory,
        {
            "address": address,
            "tls_port": tls_port,
            "broker_port": broker_port,
            "broker": broker,
            "store": store,
            "page": page,
            "ingest": ingest,
            "tile_url": None if tile_url == "none" else tile_url or OPENSTREETMAP_TILE_URL,
        },
        {
            "name": directory.resolve().name if site is None else site,
            "centre": parse_center(centre),
            "size_km": size_km,
            "cells": cells,
            "timezone": timezone,
            "index": index and index.lower(),
            "language": language,
        },
        sensors,
        feed or (),
    )
    print(f"Wrote {directory / settings.path.name}.")
    new_site = settings.sites[0]
    if new_site.index:
        print(f"The official index is {INDICES[new_site.index].name}; `index` changes it.")
    else:
        print(f"No official index follows from the time zone {timezone}; `index` sets one.")
    if settings.hub.tile_url:
        host = urlsplit(settings.hub.tile_url).hostname
        print(f"Visitors' browsers fetch map tiles from {host}; remove `tile_url` to stop that.")
    for kind in (item.kind for item in new_site.feeds):
        print(f"The hub will poll {kind}. {FEED_SERVICES[kind].terms}")
    print(f"Next:\n  cd {shlex.quote(str(directory))}")
    if address:
        print("  hazecut node add NAME --lat DEG --lon DEG\n  hazecut up")
        print(f"Nodes need to reach port {settings.hub.tls_port} of {address}.")
    else:
        print("  hazecut up\nTo take nodes on a network, set `address` in that file.")
