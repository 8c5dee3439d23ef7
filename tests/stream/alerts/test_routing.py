import msgspec
import pytest

from hazecut_core.analysis.records import Boundary
from hazecut_core.model.time import HOUR
from hazecut_stream.alerts.formatting import format_day_and_time, to_local_time
from tests.stream.alerts.scenarios import (
    NODES,
    NOON,
    SITE,
    Scenario,
    make_recipient,
    parse_local_time,
)

KRAKOW = msgspec.structs.replace(SITE, name="krakow", timezone="Europe/Warsaw")


def test_each_recipient_has_their_own_kinds_and_sites():
    scenario = Scenario(
        make_recipient(),
        make_recipient("analyst", kinds=("boundary",)),
        make_recipient("operator", kinds=("silent", "suspect", "dark")),
        make_recipient("elsewhere", sites=("krakow",)),
    )
    scenario.close_hours(50, boundaries=[Boundary(NOON, NOON + HOUR, "rise", 5, 10, 50)])
    scenario.run_minutes(30, silent=NODES)
    scenario.run_minutes(10)
    assert [(message.recipient, message.kind) for message in scenario.messages] == [
        ("residents", "unhealthy"),
        ("analyst", "boundary"),
        ("operator", "dark"),
        ("operator", "back"),
    ]


def run_quiet_hours(evening, fields, **options):
    """Close the hour that ends at 21:00, then `fields` up to 07:00; return the messages."""
    scenario = Scenario(
        make_recipient(quiet_hours="22:00-07:00", **options),
        start=parse_local_time("2026-01-05 20:00"),
    )
    scenario.close_hours(evening)
    scenario.messages.clear()
    scenario.alerts.clear()
    for field in fields[:-1]:
        scenario.close_hours(field)
        scenario.restart_engine()
    assert len(fields) == 10
    assert scenario.alerts
    assert not scenario.messages
    scenario.close_hours(fields[-1])
    return scenario.messages


@pytest.mark.parametrize(
    ("evening", "fields", "expected"),
    [
        pytest.param(10, [50] * 10, ["unhealthy"], id="ongoing"),
        pytest.param(10, [50, 200] + [10] * 8, [], id="started and ended"),
        pytest.param(50, [10] * 10, ["cleared"], id="pending all-clear"),
        pytest.param(10, [50, 110, 300] + [200] * 7, ["worse"], id="only the last step"),
        pytest.param(50, [10] * 4 + [50] + [10] * 5, ["cleared"], id="cleared twice"),
        pytest.param(50, [10] * 4 + [50] * 6, ["unhealthy"], id="no stale all-clear"),
        pytest.param(10, [50] + [10] * 4 + [50] * 5, ["unhealthy"], id="second exceedance"),
    ],
)
def test_quiet_hours_hold_alerts_and_drop_superseded_ones(evening, fields, expected):
    assert [message.kind for message in run_quiet_hours(evening, fields)] == expected


def test_held_alert_is_superseded_by_an_unsubscribed_kind():
    assert not run_quiet_hours(10, [50] + [10] * 9, kinds=("unhealthy",))


def test_held_all_clear_is_sent_if_the_warning_was_delivered():
    scenario = Scenario(
        make_recipient(quiet_hours="22:00-07:00"), start=parse_local_time("2026-01-05 21:00")
    )
    scenario.run_minutes(20)
    scenario.run_minutes(10, dict.fromkeys(NODES, 90))
    scenario.close_hours(70, *[10] * 9)
    assert [message.kind for message in scenario.messages] == ["early", "cleared"]


def test_held_alert_keeps_its_id_and_appends_the_current_hour():
    (message,) = run_quiet_hours(10, [50] * 9 + [41])
    assert message.id == "puli-unhealthy-20260105T1300Z"
    assert message.body.endswith(
        "Held since 22:01 for your quiet hours. The area averaged 41 µg/m³ in the hour 06:00–07:00."
    )
    (message,) = run_quiet_hours(10, [50] + [None] * 9)
    assert message.body.endswith("There is no data on the air right now.")


def test_held_silent_alert_is_dropped_if_its_node_recovered():
    operator = make_recipient(kinds=("silent", "dark"), quiet_hours="22-7")
    scenario = Scenario(operator, start=parse_local_time("2026-01-05 22:00"))
    scenario.run_minutes(60, silent=NODES, every=5)
    scenario.run_minutes(30, every=5)
    scenario.run_minutes(150, silent=["n11"], every=5)
    scenario.run_minutes(310, silent=["n22"], every=5)
    assert scenario.kinds == ["dark", "back", "silent", "silent"]
    assert [message.title for message in scenario.messages] == ["puli: n22 is silent"]


@pytest.mark.parametrize("day", ["2026-03-28", "2026-10-24"])
def test_quiet_hours_and_digests_follow_local_time_across_dst(day):
    sleeper = make_recipient("sleeper", quiet_hours="22:00–07:00")
    reader = make_recipient("reader", kinds=(), digest="02:30")
    scenario = Scenario(
        sleeper, reader, site=KRAKOW, start=parse_local_time(f"{day} 22:00", KRAKOW.timezone)
    )
    scenario.close_hours(50)
    scenario.now -= 60
    scenario.run_minutes(36 * 60, every=30)
    times = [
        (m.recipient, f"{to_local_time(KRAKOW, m.written_at):%H:%M}") for m in scenario.messages
    ]
    first = "03:00" if "-03-" in day else "02:30"
    assert times == [("reader", first), ("sleeper", "07:00"), ("reader", "02:30")]


def test_ambiguous_local_time_includes_its_zone():
    first = parse_local_time("2026-10-25 02:00", KRAKOW.timezone)
    assert format_day_and_time(KRAKOW, first) == "02:00 CEST on Sun 25 Oct"
    assert format_day_and_time(KRAKOW, first + HOUR) == "02:00 CET on Sun 25 Oct"


def test_digest_reports_alerts_and_gaps_and_is_sent_once():
    scenario = Scenario(make_recipient(kinds=(), digest="12:00"), start=NOON + 4 * HOUR)
    scenario.close_hours(*[10] * 8, 50, 60, *[10] * 10)
    scenario.restart_engine()
    scenario.run_minutes(5)
    (digest,) = scenario.messages
    assert digest.title == "puli: daily digest, 2 unhealthy hours"
    assert digest.body.splitlines() == [
        "In the last 24 hours PM2.5 averaged 14 µg/m³.",
        "The highest was 60 µg/m³ across the area, at 01:00.",
        "The area averaged 10 µg/m³ in the hour 11:00–12:00.",
        "There is no data for 4 hours.",
        "",
        "01:01 the air is unhealthy across the area",
        "04:01 the air has cleared",
    ]


def test_digest_of_a_gap_reports_no_data_and_an_overdue_one_is_skipped():
    scenario = Scenario(make_recipient(digest="07:00"))
    scenario.close_hours(*[None] * 20)
    assert [message.title for message in scenario.messages] == ["puli: daily digest, no data"]
