"""The first run on the Kraków year against an ordinary night, with the VGG-19 graph, on SQLite.

Needs the `model` extra. The weights are seeded, which changes no timing.
"""

import argparse
import os
import pickle
import subprocess
import sys
import tempfile
from pathlib import Path

from bench.datasets import KRAKOW_DIRECTORY, load_krakow, require_data
from bench.timing import measure_seconds, print_table
from hazecut_core.analysis.aggregation import compute_hourly_means
from hazecut_core.analysis.pipeline import Pipeline
from hazecut_core.config.loading import load_settings
from hazecut_core.model.columns import to_epoch_seconds
from hazecut_core.model.time import DAY, HOUR
from hazecut_core.readers.files import get_time_span, read_files
from hazecut_core.readers.options import ReadOptions
from hazecut_core.storage.factory import open_store
from hazecut_core.storage.queries.runs import load_run
from hazecut_core.storage.queries.series import write_analysis

NIGHTS = 3
EXPORT_SCRIPT = """
import pathlib, sys
from bench.seeded_vgg import write_seeded_weights
from hazecut_batch.cnn.export import export_network, load_network
model = pathlib.Path(sys.argv[1])
write_seeded_weights(weights := model.with_suffix(".weights.h5"))
export_network(load_network("vgg19", weights), model)
"""
SETTINGS = """
batch.model = "{model}"
[[site]]
name = "krakow"
centre = [{area.centre[0]}, {area.centre[1]}]
size_km = {area.size_km}
timezone = "Europe/Warsaw"
sensors = "{sensors}"
"""


def _measure_run(settings, now):
    """Time one run in a subprocess, as the scheduler starts it, including start-up."""
    request = pickle.dumps((settings, now, settings.sites))
    command = [sys.executable, "-m", "hazecut_batch.nightly.child_process"]
    options = {"capture_output": True, "env": {"OPENBLAS_NUM_THREADS": "1"} | dict(os.environ)}
    return measure_seconds(lambda: subprocess.run(command, input=request, check=True, **options))


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--days", type=int, default=365, help="less history, and so fewer GEIs")
    parser.add_argument("--model", type=Path, help="an exported file, instead of the seeded one")
    options = parser.parse_args()
    require_data()
    # Read again, since the station clusters need PM1 and PM10 too.
    sensors_path, town = KRAKOW_DIRECTORY / "sensor_locations.csv", load_krakow()
    readings = read_files(sensors_path.parent.glob("*-2017.csv"), ReadOptions())
    means, area = compute_hourly_means(readings.table.lazy()), town.area
    first, last = get_time_span(means)
    start = max(first, last + HOUR - options.days * DAY)

    with tempfile.TemporaryDirectory() as name:
        hub_directory = Path(name)
        model = options.model.resolve() if options.model else hub_directory / "seeded.tflite"
        if not options.model:
            subprocess.run(
                [sys.executable, "-c", EXPORT_SCRIPT, model], check=True, capture_output=True
            )
        (hub_directory / "hazecut.toml").write_text(
            SETTINGS.format(model=model, area=area, sensors=sensors_path)
        )
        settings = load_settings(hub_directory / "hazecut.toml")
        pipeline, rows = Pipeline(area, town.locations, settings.sites[0].analysis), []
        with open_store(settings) as store:
            for end in range(last + HOUR - NIGHTS * DAY, last + 2 * HOUR, DAY):
                hours = means.filter(to_epoch_seconds().is_between(start, end, closed="left"))
                write_analysis(store, "krakow", area, pipeline.process_hours(hours), start, end)
                seconds, start = _measure_run(settings, end), end
                rows.append(
                    (load_run(store, "krakow").typing.episodes["type_cnn"].count(), seconds)
                )
    print_table(
        ["Run", "Episodes with `type_cnn`", "Seconds", "Share of the first"],
        [
            [
                f"Night {night}" if night else "First",
                count,
                f"{seconds:.1f}",
                f"1/{rows[0][1] / seconds:.0f}",
            ]
            for night, (count, seconds) in enumerate(rows)
        ],
    )


if __name__ == "__main__":
    main()
