"""Settings of alert rules (`[site.alerts]`) and of their recipients (`[[recipient]]`)."""

import re
from collections import Counter
from collections.abc import Sequence
from datetime import time
from typing import Annotated, Literal, get_args

from msgspec import Meta, Struct

from hazecut_core.i18n import Language

SubscriptionKind = Literal[
    "unhealthy",
    "worse",
    "cleared",
    "early",
    "local",
    "boundary",
    "silent",
    "suspect",
    "dark",
    "forecast",
]

_Concentration = Annotated[float, Meta(gt=0, le=10_000)]
_Hours = Annotated[int, Meta(ge=1, le=24)]
_Coordinates = tuple[Annotated[float, Meta(ge=-85, le=85)], Annotated[float, Meta(ge=-180, le=180)]]
_SensorCount = Annotated[int, Meta(ge=1, le=100)]


class AlertSettings(Struct, frozen=True, kw_only=True):
    unhealthy: _Concentration = 36.0
    clear: _Concentration | None = None
    clear_hours: _Hours = 2
    worse_factor: Annotated[float, Meta(gt=1, le=100)] = 1.75
    cell_sensors: _SensorCount = 2
    early_sensors: _SensorCount = 3
    silent_minutes: Annotated[int, Meta(ge=1)] = 60
    suspect_hours: _Hours = 6

    def __post_init__(self) -> None:
        if self.clear_below > self.unhealthy:
            raise ValueError(f"clear ({self.clear:g}) is above unhealthy ({self.unhealthy:g})")

    @property
    def clear_below(self) -> float:
        return self.clear or float(f"{0.7 * self.unhealthy:.2g}")


class Recipient(Struct, frozen=True, kw_only=True):
    name: Annotated[str, Meta(min_length=1)]
    url: str | None = None
    secret: Annotated[str, Meta(pattern=r"^[A-Za-z0-9_]+$")] | None = (
        None  # Names the URL's secret.
    )
    kinds: tuple[str, ...] = ("unhealthy", "worse", "cleared", "early", "local")
    sites: tuple[str, ...] | None = None
    quiet_hours: str | None = None
    digest: str | None = None
    sensors: (
        Annotated[tuple[Annotated[str, Meta(min_length=1)], ...], Meta(min_length=1)] | None
    ) = None
    near: _Coordinates | None = None
    radius_km: Annotated[float, Meta(gt=0, le=1000)] | None = None
    unhealthy: _Concentration | None = None  # By default the site's, as is `language`.
    language: Language | None = None

    def __post_init__(self) -> None:
        if (self.url is None) == (self.secret is None):
            raise ValueError(f"recipient {self.name!r} needs one of url and secret")
        if (self.near is None) != (self.radius_km is None):
            raise ValueError(f"recipient {self.name!r} needs both near and radius_km, or neither")
        if self.near is not None and self.sensors is not None:
            raise ValueError(f"recipient {self.name!r} has both sensors and near; keep one")
        if unknown := set(self.kinds) - set(get_args(SubscriptionKind)):
            kinds = ", ".join(get_args(SubscriptionKind))
            raise ValueError(f"{min(unknown)!r} is no kind of alert; the kinds are {kinds}")
        if self.quiet_hours is not None and len(set(self._parse_quiet_hours())) != 2:
            raise ValueError(f'quiet_hours is {self.quiet_hours!r}; write it like "22:00-07:00"')
        if self.digest_time is not None and self.is_quiet_time(self.digest_time):
            raise ValueError(f"the digest at {self.digest} falls in the quiet hours")

    def __repr__(self) -> str:
        # A URL holds a password or a token.
        return f"Recipient({self.name!r})"

    @property
    def has_selection(self) -> bool:
        return self.sensors is not None or self.near is not None

    @property
    def digest_time(self) -> time | None:
        return None if self.digest is None else _parse_time_of_day(self.digest)

    def matches_site(self, site: str) -> bool:
        """Whether this recipient subscribes to the site named `site`."""
        return self.sites is None or site in self.sites

    def is_quiet_time(self, local_time: time) -> bool:
        """Whether `local_time`, in the site's time zone, is within `quiet_hours`."""
        if self.quiet_hours is None:
            return False
        start, end = self._parse_quiet_hours()
        return start <= local_time < end if start < end else not end <= local_time < start

    def _parse_quiet_hours(self) -> list[time]:
        parts = re.split(r"[-–]|to", self.quiet_hours or "", maxsplit=1)
        return [_parse_time_of_day(part) for part in parts]


def check_recipients(recipients: Sequence[Recipient], sites: Sequence[str]) -> None:
    """Raise `ValueError` if `recipients` repeat a name, or name a site that is not in `sites`."""
    name_counts = Counter(recipient.name for recipient in recipients)
    for recipient in recipients:
        if name_counts[recipient.name] > 1:
            raise ValueError(f"two recipients are named {recipient.name!r}")
        if unknown := set(recipient.sites or ()) - set(sites):
            raise ValueError(
                f"recipient {recipient.name!r} follows {min(unknown)!r}, "
                f"which is none of the sites: {', '.join(sites[:10])}"
            )


def _parse_time_of_day(text: str) -> time:
    match = re.fullmatch(r"\s*([01]?\d|2[0-4])(?:[:.]([0-5]\d))?\s*", text)
    if match is None:
        raise ValueError(f'{text!r} is not a time of day such as "07:30" or "22:00"')
    return time(int(match[1]) % 24, int(match[2] or 0))
