import os

import msgspec
import numpy as np
import polars as pl
import pytest

from hazecut.alert_preview import preview_store
from hazecut_core.errors import HazecutError
from hazecut_core.model.columns import to_datetime, to_epoch_seconds
from hazecut_core.model.time import HOUR
from hazecut_core.simulation import Town
from hazecut_core.storage.tables import READING
from hazecut_stream.alerts.delivery.receivers import open_receivers
from hazecut_stream.alerts.preview import Preview
from tests.stream.alerts.scenarios import LOCATIONS, NODES, NOON, SITE
from tests.support.hub import write_locations, write_settings
from tests.support.servers import find_free_port
from tests.support.webhook import TOKEN


def format_recipient(name, *lines):
    return "\n".join(["[[recipient]]", f'name = "{name}"', *lines, ""])


def test_sample_reaches_each_recipient_that_can_be_reached(hazecut, tmp_path, webhook):
    dead = format_recipient(
        "dead", f'url = "json://me:{TOKEN}@127.0.0.1:{find_free_port()}/{TOKEN}"'
    )
    live = format_recipient("live", 'secret = "chat"', 'quiet_hours = "00:01-00:00"')
    write_settings(tmp_path, site_lines=dead + live)
    completed = hazecut(
        "alerts", "test", check=False, env=os.environ | {"HAZECUT_CHAT": webhook.url}
    )
    assert (completed.returncode, completed.stdout) == (1, "Sent a sample to live.\n")
    assert completed.stderr.startswith("hazecut: cannot reach recipient 'dead': A Connection error")
    assert TOKEN not in completed.stderr
    assert [message["title"] for message in webhook.received] == ["town: test alert"]


@pytest.mark.parametrize(
    ("lines", "cause"),
    [
        (format_recipient("a"), "needs one of url and secret"),
        (format_recipient("a", f'url = "nothing://{TOKEN}"'), "not one that Apprise can use"),
        (format_recipient("a", 'secret = "chat"'), "set HAZECUT_CHAT"),
        (format_recipient("a", 'url = "x"') * 2, "two recipients are named 'a'"),
        (format_recipient("a", 'url = "x"', 'sites = ["puli"]'), "none of the sites: town"),
        (format_recipient("a", 'url = "x"', 'kinds = ["smoke"]'), "'smoke'.* the kinds are"),
        (format_recipient("a", 'url = "x"', 'quiet_hours = "22:00"'), "write it like"),
        (format_recipient("a", 'url = "x"', 'quiet_hours = "10pm-7am"'), "not a time of day"),
        (format_recipient("a", 'url = "x"', 'quiet_hours = "22-7"', 'digest = "6"'), "quiet hours"),
        ("[site.alerts]\nclear = 40", r"clear \(40\) is above unhealthy \(36\)"),
    ],
)
def test_invalid_settings_are_rejected_with_the_cause(tmp_path, lines, cause):
    with pytest.raises(HazecutError, match=cause) as error:
        open_receivers(write_settings(tmp_path, site_lines=lines))
    assert TOKEN not in str(error.value)


def test_store_and_files_give_one_preview_and_nothing_is_sent(hazecut, tmp_path, store, webhook):
    town = Town(seed=1, hours=144)
    readings = town.generate_readings(interval=600)
    lines = format_recipient("residents", f'url = "{webhook.url}"')
    settings = write_settings(tmp_path, town.locations, site_lines=lines)
    store.write(READING, "town", readings.rename({"sensor": "node"}))
    result = preview_store(store, settings.sites[0], settings.recipients, (None, None))
    assert {"early", "unhealthy", "cleared", "boundary"} <= result.raised.keys()

    readings.write_parquet(tmp_path / "readings.parquet")
    printed = hazecut("alerts", "preview", "readings.parquet", "--full").stdout.splitlines()
    assert (
        printed
        == "\n".join([*result.format_messages(full=True), "", *result.format_counts()]).splitlines()
    )
    assert printed[-1].split()[:2] == ["residents", str(len(result.messages))]
    assert not webhook.attempts


def test_preview_reports_an_outage_but_not_the_end_of_the_readings(tmp_path, store):
    town = Town(seed=1, hours=12, sensors=6)
    outage_start, end = town.start + 4 * HOUR, town.end - HOUR + 300
    readings = town.generate_readings(interval=60).filter(
        ~to_epoch_seconds().is_between(outage_start, outage_start + 2 * HOUR),
        to_epoch_seconds() < end,
    )
    lines = format_recipient("operator", 'url = "json://127.0.0.1:9"', 'kinds = ["dark"]')
    settings = write_settings(tmp_path, town.locations, site_lines=lines)
    store.write(READING, "town", readings.rename({"sensor": "node"}))
    result = preview_store(store, settings.sites[0], settings.recipients, (None, None))
    assert [message.kind for message in result.messages] == ["dark", "back"]
    assert len(result.raised["dark"]) == 1


def test_files_need_no_settings_and_an_empty_period_is_refused(hazecut, tmp_path):
    town = Town(seed=1, hours=120, sensors=12)
    town.generate_readings().write_csv(tmp_path / "readings.csv")
    write_locations(tmp_path / "places.csv", town.locations)
    arguments = ["alerts", "preview", "readings.csv", "--sensors", "places.csv"]
    printed = hazecut(*arguments).stdout
    assert "preview: the air is unhealthy" in printed
    assert "show no early warnings" in printed
    assert "no PM2.5 readings" in hazecut(*arguments, "--month", "2020-01", check=False).stderr


def test_preview_detects_a_rise_across_a_chunk_boundary():
    times = NOON + 60 * np.arange(180)
    pm25 = np.repeat(np.where(times < NOON + HOUR - 120, 10.0, 90.0), len(NODES))
    rows = {"time": np.repeat(times, len(NODES)), "sensor": NODES * len(times), "pm25": pm25}
    readings = pl.DataFrame(rows).with_columns(to_datetime())
    analysis = msgspec.structs.replace(SITE.analysis, checks=False)
    site = msgspec.structs.replace(SITE, analysis=analysis)
    for chunks in ([readings], readings.iter_slices(60 * len(NODES))):
        alerts = [
            alert for result in Preview(site, [], LOCATIONS).run(chunks) for alert in result.alerts
        ]
        raised = [(a.kind, a.raised_at - NOON) for a in alerts if a.kind != "boundary"]
        assert raised == [("early", HOUR + 120), ("unhealthy", 2 * HOUR)]


def test_defaults_send_far_less_than_every_boundary(hazecut, shared_data):
    directory = shared_data / "labelled" / "restless"
    arguments = [directory / "readings.csv.gz", "--sensors", directory / "sensors.csv"]
    lines = hazecut("alerts", "preview", *arguments, "--to", "2018-03-31").stdout.splitlines()
    weekly = {line.split()[0]: float(line.split()[-2]) for line in lines if line[-1:].isdigit()}
    assert 2 < weekly["(default"] < 0.7 * weekly["boundary"]
