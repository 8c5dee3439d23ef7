"""Plot a `Result` with Matplotlib. Each function draws on `axes`, or on a new figure."""

from collections.abc import Sequence
from datetime import date, datetime
from zoneinfo import ZoneInfo

import numpy as np
import polars as pl
from numpy.typing import ArrayLike, NDArray

from hazecut.analysis.result import Result
from hazecut_core.analysis import patterns
from hazecut_core.analysis.episodes.segmentation import compute_map_means
from hazecut_core.errors import HazecutError
from hazecut_core.model.explanation import PM25_SCALE
from hazecut_core.model.time import DAY, HOUR

try:
    from matplotlib import colormaps, pyplot
    from matplotlib.axes import Axes
    from matplotlib.colors import Normalize, PowerNorm
    from matplotlib.patches import Patch
    from matplotlib.projections.polar import PolarAxes
except ModuleNotFoundError:
    raise HazecutError("plots need Matplotlib: pip install '.[plots]' in the checkout") from None

_MAX_PM25 = 300  # The top of the color scale, in µg/m³.
_COLORMAP = "magma_r"
_CYCLE_LABELS = {
    "hour": [f"{hour:02}" for hour in range(24)],
    "weekday": ["Mon", "Tue", "Wed", "Thu", "Fri", "Sat", "Sun"],
    "month": ["Jan", "Feb", "Mar", "Apr", "May", "Jun", "Jul", "Aug", "Sep", "Oct", "Nov", "Dec"],
}


def plot_frame(result: Result, hour: int | datetime | str, axes: Axes | None = None) -> Axes:
    """Plot the frame of `hour`: an index into `result.time`, or a time (local unless zoned)."""
    index = hour if isinstance(hour, int | np.integer) else _get_frame_index(result, hour)
    title = _format_local_time(result, int(result.time[index]))
    if np.isnan(result.concentration[index]).any():
        title += " (a gap)"
    scale, label = _build_color_scale(result), _format_value_label(result)
    return _plot_map(result, result.concentration[index], _COLORMAP, scale, label, title, axes)


def plot_gei(result: Result, episode: int, axes: Axes | None = None) -> Axes:
    """Plot the GEI of `episode`, a row index of `result.episodes`."""
    span = result.spans[episode]
    title = f"{_format_local_time(result, span.start)}, {(span.end - span.start) // HOUR} h"
    return _plot_map(result, result.geis[episode], "gray", Normalize(1, 10), "Level", title, axes)


def plot_timeline(result: Result, axes: Axes | None = None) -> Axes:
    """Plot the site's mean over episodes colored by type, with a tick per boundary."""
    axes = axes or pyplot.figure(figsize=(11, 3.5), layout="constrained").add_subplot()
    axes.plot(
        _to_days(result.time), compute_map_means(result.concentration), color="black", linewidth=0.8
    )
    transform = axes.get_xaxis_transform()
    legend = []
    for episode_type in result.typing.types:
        spans = result.typing.episodes.filter(type=episode_type.number)
        bars = zip(_to_days(spans["start"]), spans["hours"] / 24, strict=True)
        color = colormaps["tab10"]((episode_type.number - 1) % 10, alpha=0.4)
        axes.broken_barh(list(bars), (0, 1), transform=transform, facecolor=color)
        legend.append(Patch(color=color, label=f"{episode_type.number} {episode_type.name}"))
    boundary_days = _to_days([boundary.time for boundary in result.analysis.boundaries])
    axes.vlines(boundary_days, 0.96, 1, transform=transform, color="black", linewidth=0.6)
    if legend:
        axes.legend(handles=legend, fontsize="small", loc="upper left", bbox_to_anchor=(1, 1))
    with pyplot.rc_context({"date.converter": "concise"}):
        axes.xaxis_date(result.timezone)
    axes.set(
        xlim=_to_days(result.period),
        ylim=(0, None),
        xlabel=result.timezone,
        ylabel=_format_value_label(result),
    )
    return axes


def plot_time_variation(
    result: Result, sensor: str | None = None, axes: Sequence[Axes] | None = None
) -> list[Axes]:
    """Plot the mean and quartiles of the site or `sensor` by hour, weekday and month, on 3 axes."""
    table = patterns.compute_time_variation(_select_series(result, sensor), result.timezone)
    if axes is None:
        axes = pyplot.figure(figsize=(11, 3.2), layout="constrained").subplots(1, 3, sharey=True)
    for (cycle, labels), panel in zip(_CYCLE_LABELS.items(), axes, strict=True):
        rows, stride = table.filter(cycle=cycle), 1 + len(labels) // 12
        values = np.full((len(labels), 3), np.nan)
        values[rows["index"].to_numpy()] = rows["mean", "lower", "upper"].to_numpy()
        mean, lower, upper = values.T
        indices = np.arange(len(labels))
        panel.bar(indices, upper - lower, 1, lower, color="C0", alpha=0.2, label="Middle half")
        panel.plot(indices, mean, color="C0", marker=".", label="Mean")
        panel.set_xticks(indices[::stride], labels[::stride])
        panel.set(xlim=(-0.5, len(labels) - 0.5), xlabel=cycle.capitalize())
    top = 1.1 * max(table["mean", "upper"].to_numpy().max(), 1)
    pyplot.setp(list(axes), ylim=(0, top))
    axes[0].set(ylabel=_format_value_label(result), title=sensor or "Site mean")
    axes[0].legend(fontsize="small")
    return list(axes)


def plot_calendar(
    result: Result, sensor: str | None = None, year: int | None = None, axes: Axes | None = None
) -> Axes:
    """Plot the daily means of the site or `sensor` in `year`, with a column per week.

    `year` defaults to the latest of those with the most days of data.
    """
    days = patterns.compute_calendar(_select_series(result, sensor), result.timezone)
    years = days["day"].dt.year()
    year = year or max(years.mode(), default=None)
    if year is None or year not in years:
        raise HazecutError(
            f"no day has enough hours for year={year}; years with data: {sorted(set(years))}"
        )
    days, first_weekday = days.filter(years == year), date(year, 1, 1).weekday()
    weeks, weekdays = np.divmod(days["day"].dt.ordinal_day().to_numpy() - 1 + first_weekday, 7)
    cells = np.full((7, 54), np.nan)
    cells[weekdays, weeks] = days["mean"].to_numpy()
    axes = axes or pyplot.figure(figsize=(11, 2.4), layout="constrained").add_subplot()
    image = axes.imshow(cells, cmap=_COLORMAP, norm=_build_color_scale(result))
    axes.figure.colorbar(image, ax=axes, label=_format_value_label(result), shrink=0.8)
    month_offsets = [(date(year, month, 1) - date(year, 1, 1)).days for month in range(1, 13)]
    axes.set_xticks((np.array(month_offsets) + first_weekday) // 7, _CYCLE_LABELS["month"])
    axes.set_yticks(range(7), _CYCLE_LABELS["weekday"])
    axes.set_title(f"{sensor or 'Site mean'}, {year}")
    return axes


def plot_polar(result: Result, sensor: str | None = None, axes: Axes | None = None) -> Axes:
    """Plot the mean of the site or `sensor` by wind direction and speed. `axes` must be polar."""
    bins = patterns.compute_polar_means(_select_series(result, sensor), result.weather)
    if bins.is_empty():
        raise HazecutError("too few hours have wind_speed and wind_direction for a polar plot")
    axes = axes or pyplot.figure(layout="constrained").add_subplot(projection="polar")
    if not isinstance(axes, PolarAxes):
        raise HazecutError('axes must be created with projection="polar"')
    ring_count, sector_count = int(bins["ring"].to_numpy().max()) + 1, patterns.SECTOR_COUNT
    cells = np.full((ring_count, sector_count), np.nan)
    cells[bins["ring"].to_numpy(), bins["sector"].to_numpy()] = bins["mean"].to_numpy()
    cells[0] = cells[0, 0]  # Calm air fills the center.
    angles = (np.arange(sector_count + 1) - 0.5) * 2 * np.pi / sector_count
    mesh = axes.pcolormesh(angles, np.arange(ring_count + 1), cells, cmap=_COLORMAP)
    axes.figure.colorbar(mesh, ax=axes, label=_format_value_label(result))
    axes.set_theta_zero_location("N")
    axes.set_theta_direction(-1)
    axes.set_thetagrids(range(0, 360, 90), list("NESW"))
    edges = patterns.RING_EDGES[:-1][:ring_count]
    axes.set_rgrids(range(1, len(edges) + 1), [f"{edge:g}" for edge in edges], angle=135)
    pyplot.setp(axes.get_yticklabels(), fontsize="small", backgroundcolor="#ffffffb0")
    axes.set_title(f"{sensor or 'Site mean'}, by wind direction and speed (m/s)")
    return axes


def _select_series(result: Result, sensor: str | None) -> pl.DataFrame:
    if sensor is None:
        frames = result.analysis.frames
        return patterns.build_site_series(frames.time, compute_map_means(frames.pm25))
    series = patterns.build_sensor_series(result.analysis.sensor_hours.filter(sensor=sensor))
    if series.is_empty():
        raise HazecutError(f"sensor {sensor!r} has no usable hours in result.sensor_hours")
    return series


def _format_value_label(result: Result) -> str:
    return f"{result.scale.label} ({result.scale.unit})"


def _build_color_scale(result: Result) -> Normalize:
    """A fixed square-root scale resolves both low and high concentrations in every plot."""
    ratio = result.scale.unhealthy / PM25_SCALE.unhealthy if result.options.pollutant else 1
    return PowerNorm(0.5, 0, _MAX_PM25 * ratio)


def _plot_map(
    result: Result,
    cells: ArrayLike,
    colormap: str,
    scale: Normalize,
    label: str,
    title: str,
    axes: Axes | None,
) -> Axes:
    axes = axes or pyplot.figure(layout="constrained").add_subplot()
    half_km = result.area.size_km / 2
    image = axes.imshow(
        cells, cmap=colormap, norm=scale, extent=(-half_km, half_km, -half_km, half_km)
    )
    axes.figure.colorbar(image, ax=axes, label=label)
    offsets_km = result.area.compute_offsets_km(
        *np.array([(each.lat, each.lon) for each in result.locations]).reshape(-1, 2).T
    )
    axes.scatter(
        offsets_km[:, 0],
        offsets_km[:, 1],
        s=14,
        facecolor="white",
        edgecolor="black",
        linewidth=0.7,
    )
    axes.set(
        xlim=(-half_km, half_km), ylim=(-half_km, half_km), xlabel="km east", ylabel="km north"
    )
    axes.set_title(title)
    return axes


def _get_frame_index(result: Result, hour: datetime | str) -> int:
    time = datetime.fromisoformat(hour) if isinstance(hour, str) else hour
    seconds = time.replace(tzinfo=time.tzinfo or ZoneInfo(result.timezone)).timestamp()
    start, end = result.period
    if not start <= seconds < end:
        span = f"{_format_local_time(result, start)} to {_format_local_time(result, end)}"
        raise HazecutError(f"there is no frame at {hour}: they run from {span}")
    return int(seconds - start) // HOUR


def _format_local_time(result: Result, time: int) -> str:
    return f"{datetime.fromtimestamp(time, ZoneInfo(result.timezone)):%Y-%m-%d %H:%M %Z}"


def _to_days(seconds: ArrayLike) -> NDArray[np.float64]:
    """Convert Unix `seconds` to Matplotlib's days since 1970."""
    return np.asarray(seconds, np.float64) / DAY
