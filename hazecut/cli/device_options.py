"""The options that describe a sensor, and those of a third-party device."""

from typing import TYPE_CHECKING, Annotated

import typer

from hazecut_core.errors import HazecutError

if TYPE_CHECKING:
    from hazecut_core.model.locations import Role

RoleName = Annotated[
    str | None, typer.Option("--role", metavar="ROLE", help="reference, weather or sensor.")
]
DisplayName = Annotated[
    str | None, typer.Option("--name", metavar="TEXT", help="A name that people know.")
]
Topics = Annotated[
    list[str] | None,
    typer.Option("--topic", metavar="FILTER", help="A device's own MQTT topic. Repeatable."),
]
Fields = Annotated[
    list[str] | None,
    typer.Option("--map", metavar="QUANTITY=PATH[:UNIT]", help="Where a value is. Repeatable."),
]
Via = Annotated[
    str | None, typer.Option(metavar="NAME", help="The device whose login sends for this one.")
]

_ROLES: dict[str, "Role"] = {"reference": "reference", "weather": "weather", "sensor": ""}


def parse_role(text: str | None) -> "Role | None":
    """Return the role that `--role` names, or None if the option is absent."""
    if text is not None and text not in _ROLES:
        raise HazecutError(f"--role is {text!r}; expected one of {', '.join(_ROLES)}")
    return None if text is None else _ROLES[text]
