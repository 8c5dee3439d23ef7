import json
import subprocess
import sys

import msgspec
import pytest

from hazecut_core.analysis.records import Boundary
from hazecut_core.errors import HazecutError
from hazecut_core.model.time import DAY, HOUR
from hazecut_core.storage.queries.past_alerts import read_past_alerts
from hazecut_core.storage.sqlite import SqliteStore
from tests.stream.alerts.manager_harness import CLEARED, UNHEALTHY, ManagerHarness
from tests.stream.alerts.scenarios import LOCATIONS, NOON, SITE, make_analysis, make_recipient
from tests.support.servers import wait_until
from tests.support.webhook import TOKEN, Webhook, extract_ids


@pytest.fixture
def harness(tmp_path):
    with SqliteStore(tmp_path / "store.sqlite") as store:
        yield ManagerHarness(tmp_path, store)


def test_alerts_survive_a_failing_receiver_and_a_restart_in_order(harness, webhook, caplog):
    webhook.failing = True
    with harness.open_manager(make_recipient(url=webhook.url)) as manager:
        harness.close_hours(manager, 60, 10, 10)
        wait_until(lambda: "cannot reach recipient 'residents'" in caplog.text)
    assert "503" in caplog.text
    assert not any(TOKEN.encode() in path.read_bytes() for path in harness.data_directory.iterdir())
    with harness.open_manager(make_recipient(url=webhook.url)) as manager:
        manager.process_hours(SITE, LOCATIONS, make_analysis(NOON, [60, 10, 10]))
        webhook.failing = False
        wait_until(lambda: len(webhook.received) == 2)
    assert extract_ids(webhook.received) == [UNHEALTHY, CLEARED]
    assert webhook.received[0]["message"].startswith("Delayed: this was written at 13:00 on Mon")
    assert [message["type"] for message in webhook.received] == ["warning", "success"]


def test_receiver_that_hangs_blocks_no_other(harness, webhook):
    with Webhook() as hanging:
        hanging.answering.clear()
        with harness.open_manager(
            make_recipient("slow", hanging.url), make_recipient(url=webhook.url)
        ) as manager:
            harness.close_hours(manager, 60)
            wait_until(lambda: hanging.attempts)
            harness.close_hours(manager, 10, 10)
            wait_until(lambda: len(webhook.received) == 2)
            wait_until(lambda: [key for _, key in harness.published] == [UNHEALTHY, CLEARED])
            assert not hanging.received
            hanging.answering.set()
            wait_until(lambda: len(hanging.received) == 2)


def test_retry_respects_quiet_hours(harness, webhook):
    quiet_recipient = make_recipient(url=webhook.url, quiet_hours="22:00-07:00")
    webhook.failing = True
    with harness.open_manager(quiet_recipient) as manager:
        harness.close_hours(manager, 60)
        wait_until(lambda: webhook.attempts)
    webhook.failing = False
    for hour, received in ((23, []), (31, [UNHEALTHY])):
        harness.now = NOON + (hour - 12) * HOUR
        with harness.open_manager(quiet_recipient):
            wait_until(lambda received=received: extract_ids(webhook.received) == received)
        assert extract_ids(webhook.received) == received


def test_receiver_offline_for_days_gets_one_summary(harness, webhook):
    webhook.failing = True
    with harness.open_manager(make_recipient(url=webhook.url)) as manager:
        harness.close_hours(manager, *[60, 10, 10] * 4)
    harness.run_sql(f"UPDATE message SET queued_at = queued_at - {2 * DAY}")
    webhook.failing = False
    with harness.open_manager(make_recipient(url=webhook.url)):
        wait_until(lambda: not harness.run_sql("SELECT * FROM message"))
    (message,) = webhook.received
    assert message["title"] == "8 earlier alerts could not reach you"
    assert UNHEALTHY in message["message"]


def test_boundary_is_published_under_one_id_until_the_broker_has_it(harness):
    boundary = ("hazecut/puli/boundaries", "puli-boundary-20260105T0400Z")
    harness.is_online = harness.is_acknowledging = False
    with harness.open_manager() as manager:
        harness.close_hours(manager, 20, boundaries=[Boundary(NOON, NOON + HOUR, "rise", 2, 5, 20)])
        harness.is_online = True
        manager.process_node_check(SITE, {}, {})
    assert harness.published == [boundary]
    harness.is_acknowledging = True
    for _ in range(2):
        with harness.open_manager() as manager:
            manager.process_node_check(SITE, {}, {})
    assert harness.published == [boundary] * 2
    assert harness.run_sql("SELECT id FROM alert") == [boundary[1:]]


def test_processors_that_share_the_outbox_send_only_for_their_own_sites(harness, webhook):
    other = msgspec.structs.replace(SITE, name="krakow")
    harness.is_online, webhook.failing = False, True
    with harness.open_manager(make_recipient(url=webhook.url)) as manager:
        harness.close_hours(manager, 60)
    harness.is_online, webhook.failing = True, False
    with harness.open_manager(make_recipient(url=webhook.url), site=other) as manager:
        harness.close_hours(manager, 60, site=other)
        wait_until(lambda: webhook.received)
    assert extract_ids(webhook.received) == [key for _, key in harness.published]
    assert extract_ids(webhook.received) == ["krakow-unhealthy-20260105T0500Z"]


def test_unwritable_outbox_sends_from_memory_once_and_saves_later(harness, webhook, caplog):
    residents = make_recipient(url=webhook.url)
    with Webhook() as failing:
        failing.failing = True
        recipients = (residents, make_recipient("late", failing.url))
        with harness.open_manager(*recipients) as manager:
            harness.run_sql(
                "CREATE TRIGGER fail BEFORE INSERT ON alert BEGIN SELECT RAISE(FAIL, 'full'); END"
            )
            harness.close_hours(manager, 60, 10, 10)
            wait_until(lambda: len(webhook.received) == len(harness.published) == 2)
            assert manager.get_problem("puli").startswith("alerts.sqlite cannot be written (full)")
            assert not harness.run_sql("SELECT * FROM message")
            harness.run_sql("DROP TRIGGER fail")
            wait_until(lambda: "alerts.sqlite" not in manager.get_problem("puli"))
        failing.failing = False
        with harness.open_manager(*recipients) as manager:
            manager.process_hours(SITE, LOCATIONS, make_analysis(NOON, [60, 10, 10]))
            wait_until(lambda: len(failing.received) == 2)
    assert extract_ids(webhook.received) == extract_ids(failing.received) == [UNHEALTHY, CLEARED]
    assert [key for _, key in harness.published] == [UNHEALTHY, CLEARED]
    assert harness.run_sql("SELECT id, published FROM alert") == [(UNHEALTHY, 1), (CLEARED, 1)]
    assert caplog.text.count("sent from memory") == 1


def test_alert_is_committed_with_full_sync_before_it_is_sent(harness, webhook):
    saved_rows = []
    webhook.get_error = lambda _: saved_rows.extend(harness.run_sql("SELECT id FROM message"))
    with harness.open_manager(make_recipient(url=webhook.url)) as manager:
        assert manager._outbox._connection.execute("PRAGMA synchronous").fetchone() == (2,)
        harness.close_hours(manager, 60)
        wait_until(lambda: webhook.received)
    assert saved_rows == [(UNHEALTHY,)]


def test_unavailable_store_omits_only_the_episode_type(harness):
    harness.store.close()
    with harness.open_manager() as manager:
        harness.close_hours(manager, 60)
        manager.process_node_check(SITE, {}, {})
    assert harness.published == [("hazecut/puli/alerts", UNHEALTHY)]


def test_newer_outbox_is_refused(harness):
    harness.run_sql("PRAGMA user_version = 99")
    with pytest.raises(HazecutError, match="newer"):
        harness.open_manager()


@pytest.mark.parametrize(
    ("body_format", "expected"),
    [
        ("text", '=<b>"a" & *b* \'@\u200beveryone'),
        ("html", "=&lt;b&gt;&quot;a&quot; &amp; *b* &apos;@\u200beveryone"),
        ("markdown", '\\=\\<b\\>"a" & \\*b\\* \'@\u200beveryone'),
    ],
)
def test_name_that_holds_markup_stays_text(harness, webhook, body_format, expected):
    name = '=<b>"a" & *b* \'@everyone'
    operator = make_recipient(url=f"{webhook.url}&format={body_format}", kinds=("silent",))
    with harness.open_manager(operator) as manager:
        harness.now += 2 * HOUR
        manager.process_node_check(SITE, {name: NOON, "b": harness.now}, {name: 60, "b": 60})
        wait_until(lambda: webhook.received)
    assert webhook.received[0]["message"].replace("&nbsp;", " ").startswith(expected)
    assert webhook.received[0]["title"] == "puli: a node is silent"
    ((payload,),) = harness.run_sql("SELECT payload FROM alert")
    assert json.loads(payload)["nodes"] == [name]


def test_apprise_is_not_loaded_without_a_recipient():
    code = (
        "import sys; from hazecut_stream.alerts import manager;"
        "from hazecut_core.config.settings import Settings, Site;"
        "manager.open_receivers(Settings(sites=(Site(name='a', centre=(0, 0)),)));"
        "sys.exit('apprise' in sys.modules)"
    )
    subprocess.run([sys.executable, "-c", code], check=True)


def test_past_alerts_are_read_by_site_and_period(tmp_path, store):
    harness = ManagerHarness(tmp_path, store)
    assert read_past_alerts(tmp_path, "puli") == []
    with harness.open_manager() as manager:
        harness.close_hours(manager, 50, 10, 10)
    first, last = read_past_alerts(tmp_path, "puli")
    assert (first.id, first.kind, first.facts["after"], last.id) == (
        UNHEALTHY,
        "unhealthy",
        50,
        CLEARED,
    )
    assert read_past_alerts(tmp_path, "puli", end=last.raised_at) == [first]
    assert read_past_alerts(tmp_path, "puli", start=last.raised_at) == [last]
    assert read_past_alerts(tmp_path, "other") == []
