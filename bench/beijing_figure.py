"""Draw docs/beijing.png, the worked example of docs/episodes.md."""

from datetime import UTC, datetime, timedelta
from pathlib import Path

import polars as pl
from matplotlib import pyplot
from matplotlib.patches import Patch

from bench.datasets import require_data
from bench.episodes import analyze_beijing
from hazecut_core.analysis.episodes.segmentation import compute_map_means
from hazecut_core.model.columns import to_datetime
from hazecut_core.model.explanation import PHASES
from hazecut_core.model.regions import describe_bearing

START, END = datetime(2016, 12, 13, tzinfo=UTC), datetime(2016, 12, 24, tzinfo=UTC)
COLORS = dict(
    zip(PHASES, ("#cde8d5", "#f6c177", "#d1604c", "#b9a5c9", "#5ba3d9", "#c3ddf0"), strict=True)
)


def main():
    require_data()
    result = analyze_beijing()
    hours = (
        pl.DataFrame({"time": result.time, "pm25": compute_map_means(result.pm25)})
        .with_columns(to_datetime())
        .join(result.weather, on="time", how="left", maintain_order="left")
        .filter(pl.col("time").is_between(START, END))
    )
    overlaps = (pl.col("end") > START) & (pl.col("start") < END)
    pyplot.rcParams["date.converter"] = "concise"
    label_time = START
    figure, (air, wind) = pyplot.subplots(
        2, sharex=True, figsize=(10, 5), height_ratios=(3, 1), layout="constrained"
    )
    for episode in result.episodes.filter(overlaps).iter_rows(named=True):
        air.axvspan(
            episode["start"], episode["end"], facecolor=COLORS[episode["phase"]], edgecolor="white"
        )
        if episode["from_direction"] is not None and episode["start"] >= label_time:
            label_time = episode["start"] + timedelta(hours=6)
            bearing = describe_bearing(episode["from_direction"])
            text = f"from the {bearing}, {episode['speed_kmh']:.0f} km/h"
            air.annotate(
                text,
                (episode["start"], 490),
                xytext=(14, 0),
                textcoords="offset points",
                rotation=90,
                va="top",
                size=8,
            )
    for start, end, rank in result.events.filter(overlaps)["start", "end", "rank"].rows():
        air.plot([start, end], [510, 510], color="black", marker="|")
        if end < END:
            air.text(start + (end - start) / 2, 520, f"event of rank {rank}", ha="center", size=9)
    air.plot(hours["time"], hours["pm25"], color="black")
    air.set(ylabel="Mean PM2.5 (µg/m³)", ylim=(0, 560), xlim=(START, END))
    handles = [Patch(color=color, label=phase) for phase, color in COLORS.items()]
    figure.legend(handles=handles, loc="outside upper center", ncols=len(PHASES), frameon=False)
    wind.plot(hours["time"], hours["wind_speed"], color="dimgray")
    wind.set(ylabel="Wind (m/s)", ylim=(0, None))
    figure.savefig(Path(__file__).parents[1] / "docs" / "beijing.png", dpi=100)
    print(*result.events.filter(overlaps)["description"], sep="\n")
    print(
        *(f"{each.number}. {each.name}: {each.description}" for each in result.typing.types),
        sep="\n",
    )
    print(
        result.associations.filter(group="phase=dispersion", condition="wind_speed>=3").write_csv()
    )


if __name__ == "__main__":
    main()
