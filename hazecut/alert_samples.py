"""Send sample alerts, to verify the delivery settings of recipients."""

from collections.abc import Iterator
from dataclasses import dataclass

from hazecut_core.config.alerts import Recipient
from hazecut_core.config.sensors_file import load_site_locations
from hazecut_core.config.settings import Settings, Site
from hazecut_core.errors import HazecutError
from hazecut_core.model.time import Clock
from hazecut_stream.alerts.delivery.receivers import open_receiver
from hazecut_stream.alerts.formatting import format_sensor_names
from hazecut_stream.alerts.selection import SensorSelection, describe_selection_problem


@dataclass(frozen=True)
class SampleResult:
    """The outcome of sending a sample to each target of one recipient."""

    recipient_name: str
    sent_count: int
    errors: list[str]  # One for each failed target, or one for invalid recipient settings.


def send_samples(
    settings: Settings, recipient_name: str | None, clock: Clock
) -> Iterator[SampleResult]:
    """Send a sample to `recipient_name`, or to all recipients if None, ignoring `quiet_hours`."""
    recipients = [each for each in settings.recipients if recipient_name in (None, each.name)]
    if not recipients:
        suffix = "" if recipient_name is None else f" named {recipient_name!r}"
        raise HazecutError(f"{settings.path} has no [[recipient]]{suffix}")
    for recipient in recipients:
        try:
            site, followed_names = _select_site(settings, recipient, int(clock()))
            receiver = open_receiver(settings, recipient)
        except HazecutError as error:
            yield SampleResult(recipient.name, 0, [str(error)])
            continue
        errors = list(
            map(
                str,
                receiver.send_sample(site, int(clock()), settings.hub.public_url, followed_names),
            )
        )
        yield SampleResult(recipient.name, len(receiver.targets) - len(errors), errors)


def _select_site(settings: Settings, recipient: Recipient, now: int) -> tuple[Site, str]:
    """Return the recipient's first site, and the names of the sensors of their selection in it."""
    if not recipient.has_selection:
        return settings.get_site(recipient.sites[0]) if recipient.sites else settings.sites[0], ""
    sites = [(s, load_site_locations(s)) for s in settings.sites if recipient.matches_site(s.name)]
    if not (problem := describe_selection_problem(recipient, sites, now)):
        for site, locations in sites:
            selection = SensorSelection(site, recipient)
            selection.update_sensors(locations, now)
            if selection.sensors:
                return site, format_sensor_names(locations, list(selection.sensors))
    raise HazecutError(problem)
