"""Panel options and colors, resolved by Grafana's own `@grafana/data` from npm."""

import copy
import json
import shutil
import subprocess
from pathlib import Path

import pytest

from hazecut_core.model.explanation import PHASES
from hazecut_view.palette import PM25_RAMP
from tests.support.grafana import PANELS
from tests.support.programs import require_program

MAPS = [panel for panel in PANELS.values() if panel["type"] == "geomap"]


@pytest.fixture(scope="module")
def resolve_panels(pytestconfig, tmp_path_factory):
    """Install the package once, in pytest's cache. The result takes (panel, column, values)."""
    cache = getattr(pytestconfig, "cache", None)
    directory = cache.mkdir("grafana") if cache else tmp_path_factory.mktemp("grafana")
    shutil.copytree(Path(__file__).with_name("grafana_options"), directory, dirs_exist_ok=True)
    options = ["--ignore-scripts", "--no-audit", "--no-fund", "--prefer-offline"]
    subprocess.run([require_program("npm"), "install", *options], cwd=directory, check=True)

    def run_script(*cases):
        text = json.dumps([dict(zip(("panel", "column", "values"), c, strict=True)) for c in cases])
        command = [require_program("node"), directory / "resolve.cjs"]
        return json.loads(subprocess.check_output(command, input=text, text=True))

    return run_script


# One test, so that parallel workers do not install into the same directory.
def test_maps_timelines_and_values_resolve_as_intended(resolve_panels):
    unfixed_map = copy.deepcopy(MAPS[0])
    del unfixed_map["options"]["view"]["zoom"]
    unfixed_timeline = PANELS["Timeline"] | {
        "fieldConfig": {"defaults": {"color": {"mode": "palette-classic"}}, "overrides": []}
    }
    levels, ramp_colors = zip(*PM25_RAMP, strict=True)
    control_map, control_timeline, types, phases, frame, mean, *maps = resolve_panels(
        (unfixed_map, "pm25", [1]),
        (unfixed_timeline, "Type", [1, 2]),
        (PANELS["Timeline"], "Type", list(range(1, 9))),
        (PANELS["Phases"], "Phase", PHASES),
        (PANELS["Latest frame"], "pm25", levels),
        (PANELS["Mean now"], "Mean", [35.6]),
        *((panel, "pm25", [1]) for panel in MAPS),
    )
    # The controls show that this test sees a map of the whole world and a one-color timeline.
    assert control_map["options"]["view"]["zoom"] == 1
    assert len(set(control_timeline["colors"])) == 1

    assert (len(set(types["colors"])), types["texts"][1]) == (8, "Type 2")
    assert (len(set(phases["colors"])), phases["texts"][0]) == (len(PHASES), "Clean")
    assert (frame["colors"], frame["texts"]) == (list(ramp_colors), list(map(str, levels)))
    assert mean["texts"] == ["36 μg/m³"]
    assert len(maps) == 3
    for options in (resolved["options"] for resolved in maps):
        assert (options["view"]["id"], options["view"]["zoom"]) == ("fit", 16)
        assert options["basemap"]["type"] == "osm-standard"
        labels, markers = (layer["config"]["style"] for layer in options["layers"])
        assert labels["text"]["field"] == markers["color"]["field"]
        assert (labels["color"], "text" in markers) == ({"fixed": "#1a1a1a"}, False)
