"""The Python API, and the manual's examples."""

import re
import shlex
import subprocess
import sys
from importlib.metadata import version
from pathlib import Path

import matplotlib as mpl
import numpy as np
import pandas as pd
import pytest

import hazecut
from hazecut_core.config.loading import load_settings
from tests.support.hub import write_settings

MANUAL = (Path(__file__).parents[3] / "docs" / "analysing-files.md").read_text()
mpl.use("agg")


def extract_examples(language):
    return "".join(re.findall(rf"```{language}\n(.*?)```", MANUAL, re.DOTALL))


def test_manual_python_examples_run(town_files, capsys):
    exec(extract_examples("python"), names := {})
    result = names["result"]
    assert (names["types"].labels_ + 1).tolist() == result.episodes["type"].to_list()
    assert " rise " in capsys.readouterr().out
    assert Path("timeline.png").stat().st_size > 10_000
    assert Path("out/report.html").exists()

    axes = hazecut.plot_frame(result, "2026-01-03 20:00")
    np.testing.assert_array_equal(axes.images[0].get_array(), result.pm25[2 * 24 + 20 - 8])
    assert hazecut.plot_frame(result, 101).get_title().endswith("(a gap)")
    mpl.pyplot.close("all")


def test_manual_shell_examples_run(town_files, run_cli):
    write_settings(Path("hub"))
    Path("hub/hazecut.toml").write_text(
        Path("hub/hazecut.toml").read_text() + '\nsensors = "hub/sensors.csv"'
    )
    Path("hub/hazecut.toml").rename("hazecut.toml")
    for line in extract_examples("sh").splitlines():
        run_cli(*shlex.split(line)[1:])
    for name in ("out/report.html", "january/readings.csv", "frames.nc", "maps/grid.geojson"):
        assert Path(name).stat().st_size > 1000


def test_dataframes_read_like_the_file(town_files):
    expected = hazecut.read("readings.csv", "sensors.csv")
    long = pd.read_csv("readings.csv", parse_dates=["time"])
    local = long.assign(time=long["time"].dt.tz_convert("Asia/Taipei"))
    naive = local.set_index(local["time"].dt.tz_localize(None).rename(None)).drop(columns="time")
    for table in (
        town_files.lazy(),
        local.astype({"sensor": "category"}).convert_dtypes(),
        naive,
        long.pivot(index="time", columns="sensor"),
    ):
        actual = hazecut.read(table, pd.read_csv("sensors.csv"), timezone="Asia/Taipei")
        assert actual.equals(expected)


def test_correction_uses_humidity_from_separate_rows():
    table = pd.DataFrame({"time": [1767225600, 1767225603], "sensor": "a", "lat": 50, "lon": 20})
    table = table.assign(pm25=[46, None], pm25_cf1=[60, None], humidity=[None, 50])
    settings = hazecut.AnalysisSettings(humidity_correction="barkjohn2021")
    hour = hazecut.analyze(table, settings=settings).sensor_hours
    assert hour.select("pm25", "value", "count").row(0) == pytest.approx((46, 32.88, 1))


def test_dropped_values_are_logged(caplog):
    table = pd.DataFrame({"time": [1767225600, 1767225660], "sensor": 3, "pm25": [5, -1]})
    assert hazecut.read(table).drop("time").rows() == [("3", 5)]
    assert "missing-value code: 1" in caplog.text
    with pytest.raises(hazecut.HazecutError, match="no position"):
        hazecut.analyze(table)


def test_import_and_help_load_no_numeric_library():
    program = (
        "import sys, hazecut, hazecut.cli.main\n"
        "hazecut.cli.main.app(['analyze', '--help'], standalone_mode=False)\n"
        "print({'numpy', 'polars', 'scipy', 'sklearn', 'matplotlib', 'pandas'} & {*sys.modules})"
    )
    assert subprocess.check_output([sys.executable, "-c", program], text=True).endswith("set()\n")


def test_analyze_takes_a_period_and_a_config(town_files):
    write_settings(Path("hub"))
    options = {"config": "hub/hazecut.toml", "first_day": "2026-01-02", "last_day": "2026-01-03"}
    result = hazecut.analyze("readings.csv", "sensors.csv", **options)
    assert len(result.time) == 48
    assert result.area == load_settings(Path("hub/hazecut.toml")).get_site(None).area


def test_default_area_ignores_sensors_without_readings(town_files):
    expected = hazecut.analyze("readings.csv", "sensors.csv").area
    with Path("sensors.csv").open("a") as file:
        file.write("silent,24.5,121.5\n")
    assert hazecut.analyze("readings.csv", "sensors.csv").area == expected


def test_version_is_that_of_the_distribution():
    assert hazecut.__version__ == version("hazecut")
