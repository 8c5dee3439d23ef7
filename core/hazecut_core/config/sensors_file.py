"""Load a site's sensor locations from its sensors file."""

from hazecut_core.config.settings import Site
from hazecut_core.model.locations import Location
from hazecut_core.readers.sensors.locations import read_locations


def load_site_locations(site: Site) -> list[Location]:
    """Read `site.sensors`. A missing file is an error only if the settings name it."""
    return read_locations(site.sensors) if site.sensors_named or site.sensors.exists() else []
