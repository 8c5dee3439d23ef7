"""Resolve each recipient's URL to its targets. The URL is never shown or stored."""

from typing import NamedTuple

from hazecut_core.config.alerts import Recipient
from hazecut_core.config.secrets import read_secret
from hazecut_core.config.settings import Settings, Site
from hazecut_core.errors import HazecutError
from hazecut_core.i18n import (
    _,
)
from hazecut_stream.alerts.alert import Message
from hazecut_stream.alerts.delivery.targets import DeliveryError, Target, open_targets
from hazecut_stream.alerts.formatting import format_day_and_time
from hazecut_stream.alerts.messages import render_message


class Receiver(NamedTuple):
    recipient: Recipient
    targets: list[Target]

    def send_sample(
        self, site: Site, now: int, public_url: str | None = None, followed_names: str = ""
    ) -> list[DeliveryError]:
        """Send a test message to each target, and return the errors."""
        recipient = self.recipient
        sent_at = format_day_and_time(site, now)
        kinds = ", ".join(recipient.kinds) or _("nothing as it happens")
        lines = [
            _("This is a test, sent at {time}. It says nothing of the air.", time=sent_at),
            _("You will hear of: {kinds}.", kinds=kinds),
            _(
                "Quiet hours: {quiet_hours}. Daily digest: {digest}.",
                quiet_hours=recipient.quiet_hours or _("none"),
                digest=recipient.digest or _("none"),
            ),
        ]
        if followed_names:
            lines.append(_("You follow: {names}.", names=followed_names))
        message_id = f"{site.name}-test-{now}"
        title, body = render_message(site, recipient, _("test alert"), lines, public_url, now)
        message = Message(recipient.name, message_id, site.name, "test", now, title, body)
        errors = []
        for target in self.targets:
            try:
                for part in target.render_parts(message):
                    target.send_part(part)
            except DeliveryError as error:
                errors.append(error)
        return errors


def open_receiver(settings: Settings, recipient: Recipient) -> Receiver:
    """Validate the URL of `recipient`, and send nothing."""
    url = recipient.url or ""
    if recipient.secret is not None:
        url = read_secret(settings.hub.data, recipient.secret) or ""
        if not url:
            raise HazecutError(
                f"recipient {recipient.name!r} has no URL: set HAZECUT_{recipient.secret.upper()}, "
                f"or write it to {settings.hub.data / 'secrets' / recipient.secret}"
            )
    return Receiver(recipient, open_targets(recipient.name, url))


def open_receivers(settings: Settings) -> list[Receiver]:
    return [open_receiver(settings, recipient) for recipient in settings.recipients]
