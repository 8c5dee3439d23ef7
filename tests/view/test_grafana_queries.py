"""Every shipped query against a real InfluxDB."""

import json
import re

import pytest

from hazecut_core.analysis.episodes.segmentation import compute_mean_and_peak
from hazecut_core.config.login import BrokerLogin
from hazecut_core.config.settings import Hub
from hazecut_core.model.time import DAY, HOUR
from hazecut_core.storage.influx import InfluxStore
from hazecut_core.storage.queries.runs import load_run
from hazecut_core.storage.queries.series import read_episodes, write_analysis
from hazecut_core.storage.tables import HUB_HEALTH
from hazecut_stream.outputs.publisher import OutputPublisher
from tests.support.grafana import BOUNDARIES, PANELS, VARIABLES, GrafanaClient
from tests.support.servers import wait_until
from tests.view import sample_site

CURRENT_PANELS = ("Sensors now", "Air now", "Mean now", "Highest now")


@pytest.fixture(scope="module")
def url(influx, stored_site):
    url = influx.make_database_url()
    with InfluxStore(url) as store:
        sample_site.fill_store(store, stored_site.settings)
    return url


@pytest.fixture
def grafana(url):
    return GrafanaClient(url, sample_site.SITE, sample_site.NOW, period=40 * DAY)


def get_column(rows, name):
    return [row[name] for row in rows]


def find_referenced_columns(panel):
    """Return the column names in the options and overrides of `panel`."""
    text = json.dumps([panel["options"], panel["fieldConfig"]])
    keys = "field|fields|latitude|longitude|displayName|options"
    return set(re.findall(rf'"(?:{keys})": "(?:/\^)?([\w ]+)', text)) - {"Time"}


def test_demo_populates_every_panel(influx, hazecut):
    url = influx.make_database_url()
    hazecut("demo", "--hours", "2", "--store", url)
    [site] = set(get_column(GrafanaClient(url, "", 0).run_query(VARIABLES["site"]), "value"))
    with InfluxStore(url) as store:
        grafana = GrafanaClient(url, site, store.read_latest(HUB_HEALTH, site)["updated"][0])
    grafana.select_variable("sensor", grafana.run_query(VARIABLES["sensor"])[0]["value"])
    for title, panel in PANELS.items():
        rows = grafana.query_panel(title)
        populated = {name for row in rows for name, value in row.items() if value is not None}
        # The simulated town may have no flags, and its clock outruns the snapshots.
        if title in ("Local smoke", "Flagged hours", *CURRENT_PANELS):
            continue
        assert populated > {"time"}, title
        assert populated >= find_referenced_columns(panel), title
    # A third-party device reports no clock source.
    assert set(get_column(grafana.query_panel("Nodes"), "Clock")) - {"hub"} == {"ntp", ""}
    grafana.lookahead = DAY
    rows = grafana.query_panel("Town mean forecast")
    coming = [row for row in rows if row["time"] > grafana.now and row.get("Forecast")]
    assert len(coming) >= 20
    assert all(row["Lower"] <= row["Forecast"] <= row["Upper"] for row in coming)
    grafana.lookahead = 0
    assert grafana.run_query(BOUNDARIES["query"])
    assert (
        grafana.evaluate_rule("Hub is down")
        == grafana.evaluate_rule("Nodes are silent")
        == {site: False}
    )


def test_site_variable_lists_sites_and_escapes_regex(grafana):
    assert set(get_column(grafana.run_query(VARIABLES["site"]), "value")) == {
        sample_site.SITE,
        sample_site.OTHER_SITE,
    }
    assert get_column(grafana.query_panel("Silent nodes"), "Silent") == [0]


def test_now_shows_the_latest_frame_episode_and_boundaries(grafana, url, stored_site):
    frames, area = stored_site.analysis.frames, stored_site.site.area
    cells = sorted(grafana.query_panel("Latest frame"), key=lambda row: row["cell"])
    assert set(get_column(cells, "time")) == {sample_site.END - HOUR}
    assert get_column(cells, "pm25") == pytest.approx(frames.pm25[-1].ravel(), abs=0.01)
    assert get_column(cells, "lat")[::10] == pytest.approx(area.lat)
    assert get_column(cells, "lon")[:10] == pytest.approx(area.lon)
    assert get_column(grafana.query_panel("Town mean"), "Mean") == [
        compute_mean_and_peak(frames)[0][-1]
    ]
    assert get_column(grafana.query_panel("Type of the current episode"), "Type") == [
        sample_site.TYPE_NAME
    ]

    with InfluxStore(url) as store:
        latest = read_episodes(store, sample_site.SITE)[-1]
    [row] = grafana.query_panel("Latest episode")
    assert (row["time"], row["Until"], row["Mean"]) == (
        latest.start,
        sample_site.END * 1000,
        latest.mean_pm25,
    )
    marks = [
        (row["time"], row[BOUNDARIES["textColumn"]])
        for row in grafana.run_query(BOUNDARIES["query"])
    ]
    assert marks == [(boundary.time, boundary.kind) for boundary in stored_site.analysis.boundaries]


def test_local_sensor_is_listed_with_value(influx, stored_site):
    url, site, hour = influx.make_database_url(), stored_site.site, sample_site.END - HOUR
    values = {location.sensor: 12 for location in sample_site.LOCATIONS} | {"n03": 400}
    analysis = sample_site.analyze_values(site, values, hour)
    with InfluxStore(url) as store:
        write_analysis(store, site.name, site.area, analysis, hour, sample_site.END)
    [row] = GrafanaClient(url, sample_site.SITE, sample_site.NOW).query_panel("Local smoke")
    assert (row["sensor"], row["Hourly mean"]) == ("n03", 400)
    assert find_referenced_columns(PANELS["Local smoke"]) <= row.keys()


def test_hub_writes_current_values_that_empty_when_stale(influx, mosquitto, stored_site):
    url, site, now = influx.make_database_url(), stored_site.site, sample_site.NOW
    login = BrokerLogin("127.0.0.1", mosquitto.port)
    with InfluxStore(url) as store:
        sample_site.write_readings(store, site.name, {"n03": 80, "n04": 80}, now - 15)
        grafana = GrafanaClient(url, site.name, now)
        with OutputPublisher(Hub(store=url), [site], store, login, lambda: now):
            sensors = wait_until(lambda: grafana.query_panel("Sensors now"))
    assert {row["sensor"]: row["pm25"] for row in sensors} == {"n03": 80, "n04": 80}
    [row] = grafana.query_panel("Air now")
    assert (row["Category"], row["Mean"], row["Highest"]) == ("Very unhealthy", 80, 80)
    for title in CURRENT_PANELS:
        assert find_referenced_columns(PANELS[title]) <= grafana.query_panel(title)[0].keys()
    grafana.now += 601
    assert not any(map(grafana.query_panel, CURRENT_PANELS))


def test_sensor_dashboard_shows_the_selected_sensor(grafana, stored_site):
    name = sample_site.SENSORS["n01"]
    assert name in get_column(grafana.run_query(VARIABLES["sensor"]), "value")
    grafana.select_variable("sensor", name)
    values = [row["Raw"] for row in grafana.query_panel("Hourly means") if row["Raw"] is not None]
    assert values == stored_site.analysis.sensor_hours.filter(sensor=name)["pm25"].to_list()
    grafana.select_variable("sensor", "n02")
    flags = stored_site.analysis.sensor_hours.filter(sensor="n02")["flag"].to_list()
    assert any(flags)
    assert get_column(grafana.query_panel("Flagged hours"), "Flag") == list(filter(None, flags))


def test_stale_frame_empties_current_panels(grafana):
    assert grafana.query_panel("Latest frame")
    assert grafana.query_panel("Town mean")
    grafana.now += 3 * HOUR
    assert grafana.query_panel("Latest frame") == grafana.query_panel("Town mean") == []


@pytest.mark.parametrize(
    ("title", "name"), [("PM2.5", "Town mean"), ("Timeline", "Type"), ("Sensors in use", "Sensors")]
)
def test_outage_yields_null_hours(grafana, title, name):
    values = {row["time"]: row[name] for row in grafana.query_panel(title)}
    hours = range(sample_site.GAP[0] - 3 * HOUR, sample_site.GAP[1] + 3 * HOUR, HOUR)
    assert [values[hour] is None for hour in hours] == [False] * 3 + [True] * 3 + [False] * 3


def test_episodes_shows_the_last_nightly_run(grafana, url):
    with InfluxStore(url) as store:
        run = load_run(store, sample_site.SITE)
    shares = {row["Type"]: row["Hours"] for row in grafana.query_panel("Share of each type")}
    assert shares == {episode_type.name: episode_type.hours for episode_type in run.typing.types}
    assert sample_site.TYPE_NAME in shares
    assert (
        get_column(grafana.query_panel("Episodes"), "Mean")
        == run.typing.episodes["mean_pm25"].to_list()
    )
    events, phases = run.explanation.events.sort("start"), run.explanation.episodes["phase"]
    assert get_column(grafana.query_panel("Events"), "Excess") == events["excess"].to_list()
    assert set(get_column(grafana.query_panel("Phases"), "Phase")) == {None, *phases}
    stations = grafana.query_panel("Station clusters")
    expected = run.stations.stations["station", "cluster", "lat"].rows()
    assert {(row["station"], row["cluster"], row["lat"]) for row in stations} == set(expected)


def test_fleet_shows_each_node_once(grafana):
    rows = sorted(grafana.query_panel("Nodes"), key=lambda row: -row["Trouble"])
    assert get_column(rows, "node") == [sample_site.SENSORS["n00"], "n04", "n03"]
    assert get_column(rows, "Last reading") == [
        (sample_site.NOW - 5 * HOUR) * 1000,
        0,
        (sample_site.NOW - 30) * 1000,
    ]
    assert get_column(grafana.query_panel("Hub"), "Heard") == [sample_site.NOW * 1000]


def test_alert_rules_fire_per_site(grafana):
    assert grafana.evaluate_rule("Nodes are silent") == {
        sample_site.SITE: False,
        sample_site.OTHER_SITE: True,
    }
    assert grafana.evaluate_rule("Hub is down") == {
        sample_site.SITE: False,
        sample_site.OTHER_SITE: False,
    }
    grafana.now += 300
    assert grafana.evaluate_rule("Hub is down") == {
        sample_site.SITE: True,
        sample_site.OTHER_SITE: True,
    }
