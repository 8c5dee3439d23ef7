"""What a third-party device declares about itself."""

from typing import NamedTuple


class Entity(NamedTuple):
    """A sensor announced through Home Assistant's MQTT discovery."""

    device_class: str
    unit: str
    is_diagnostic: bool = False  # About the device itself, such as its chip's temperature.
