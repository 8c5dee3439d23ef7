"""The node's startup error and component states."""

from typing import Literal, NamedTuple


class NodeError(Exception):
    """The agent cannot start. The message is one line that names the cause."""


class Finding(NamedTuple):
    """The state of one component, such as the sensor. A fault's `text` says what to check."""

    state: Literal["ok", "waiting", "fault"]
    text: str
