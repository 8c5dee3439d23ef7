"""Render the demo in a terminal: one line per boundary, above the latest frame."""

from datetime import datetime
from typing import Self
from zoneinfo import ZoneInfo

from rich.console import Console
from rich.live import Live
from rich.text import Text

from hazecut_core.analysis.records import Boundary, Frames

# Levels 1 to 10. Luminance decreases monotonically, so the order is readable without hue.
_LEVEL_COLORS = (
    *("#e6f4ea", "#e3e2a2", "#f1cb66", "#f0a545", "#e98c3f"),
    *("#dc6c3c", "#c2444a", "#a4365a", "#87286a", "#5c2165"),
)
_FIRST_DARK_LEVEL = 7


class Screen:
    """The demo's output, with times in `timezone`. In a pipe, only the last frame is printed."""

    def __init__(self, timezone: str) -> None:
        self._zone = ZoneInfo(timezone)
        self._console = Console(markup=False, highlight=False, soft_wrap=True)
        self._live = Live(console=self._console, auto_refresh=False, redirect_stdout=False)

    def print_line(self, line: str) -> None:
        """Print `line` above the frame."""
        self._console.print(line)

    def show_boundary(self, boundary: Boundary) -> None:
        """Print one line that describes `boundary`."""
        self.print_line(
            f"Boundary at {self._format_local_time(boundary.time)}: {boundary.kind}, "
            f"{boundary.before:.0f} to {boundary.after:.0f} µg/m³, "
            f"flagged at {self._format_local_time(boundary.detected_at)}"
        )

    def show_frame(self, frames: Frames, episode_type: str) -> None:
        """Redraw with the last of `frames`, captioned with `episode_type` unless it is empty."""
        pm25, levels = frames.pm25[-1], frames.level[-1]
        text = Text(
            f"\nSimulated town, {self._format_local_time(frames.time[-1])}: PM2.5, north up\n"
        )
        for values, row_levels in zip(pm25.tolist(), levels.tolist(), strict=True):
            for value, level in zip(values, row_levels, strict=True):
                foreground = "#000000" if level < _FIRST_DARK_LEVEL else "#ffffff"
                text.append(f"{value:3.0f} ", f"{foreground} on {_LEVEL_COLORS[level - 1]}")
            text.append("\n")
        text.append(f"Mean {pm25.mean():.0f} µg/m³ from {frames.sensors[-1]} sensors")
        text.append(f"; episode type: {episode_type}\n" if episode_type else "\n")
        self._live.update(text, refresh=True)

    def __enter__(self) -> Self:
        self._live.start()
        return self

    def __exit__(self, *error: object) -> None:
        self._live.stop()

    def _format_local_time(self, time: int) -> str:
        return f"{datetime.fromtimestamp(time, self._zone):%a %d %b %H:%M}"
