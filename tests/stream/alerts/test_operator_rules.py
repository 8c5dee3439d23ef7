from hazecut_core.model.time import DAY
from tests.stream.alerts.scenarios import NODES, Scenario


def test_nodes_that_fail_together_raise_one_alert():
    scenario = Scenario()
    scenario.run_minutes(10, silent=["n11"])
    scenario.run_minutes(120, silent=["n11", "n12"])
    scenario.restart_engine()
    scenario.run_minutes(2000, silent=["n11", "n12"], every=10)
    (alert,) = scenario.alerts
    assert alert.title == "puli: 2 nodes are silent"
    assert alert.lines[:2] == [
        "n11: last heard at 12:00 on Mon 5 Jan",
        "n12: last heard at 12:10 on Mon 5 Jan",
    ]


def test_short_silence_raises_no_alert():
    scenario = Scenario()
    scenario.run_minutes(45, silent=["n11"])
    scenario.run_minutes(100)
    assert not scenario.alerts
    scenario.run_minutes(70, silent=["n11"])
    assert scenario.kinds == ["silent"]


def test_flapping_node_is_reported_again_after_a_silent_day_or_a_healthy_week():
    scenario = Scenario()
    for _ in range(3):
        scenario.run_minutes(200, silent=["n11"], every=5)
        scenario.run_minutes(30, every=5)
    assert scenario.kinds == ["silent"]
    scenario.run_minutes(25 * 60, silent=["n11"], every=30)
    assert scenario.kinds == ["silent"] * 2
    scenario.run_minutes(8 * 24 * 60, every=60)
    scenario.run_minutes(70, silent=["n11"])
    assert scenario.kinds == ["silent"] * 3


def test_site_outage_raises_dark_and_back_once():
    scenario = Scenario()
    scenario.run_minutes(30, silent=NODES)
    assert scenario.kinds == ["dark"]
    scenario.restart_engine()
    scenario.run_minutes(300, silent=NODES)
    scenario.run_minutes(10, silent=NODES[:10])
    scenario.run_minutes(30, silent=["n00"])
    assert scenario.kinds == ["dark", "back"]
    assert scenario.alerts[0].lines[0] == "25 of 25 nodes went silent at about 12:00 on Mon 5 Jan."
    scenario.run_minutes(150, silent=["n00"])
    assert [(alert.kind, alert.facts["nodes"]) for alert in scenario.alerts[2:]] == [
        ("silent", ["n00"])
    ]


def test_hub_downtime_does_not_count_as_node_silence():
    scenario = Scenario()
    scenario.now += 2 * DAY
    scenario.restart_engine()
    scenario.run_minutes(5, silent=NODES)
    scenario.run_minutes(30, silent=NODES[:3])
    scenario.run_minutes(120)
    assert not scenario.alerts
    scenario.run_minutes(70, silent=["n11"])
    assert scenario.kinds == ["silent"]


def test_only_a_persistent_fault_raises_suspect_and_only_once():
    scenario = Scenario()
    scenario.close_hours(10, 10, flags={"n22": "spike"})
    scenario.close_hours(10)
    for _ in range(4):
        scenario.close_hours(*[10] * 12, flags={"n11": "stuck"})
        scenario.close_hours(10, None)
        scenario.restart_engine()
    (alert,) = scenario.alerts
    assert alert.title == "puli: n11 is suspect"
    assert alert.lines[0] == 'n11: flagged "stuck" since 15:00 on Mon 5 Jan'
    scenario.close_hours(*[10] * 24 * 8)
    scenario.close_hours(*[10] * 12, flags={"n11": "zero"})
    assert scenario.kinds == ["suspect", "suspect"]


def test_repeated_hour_counts_once():
    scenario = Scenario()
    for _ in range(20):
        scenario.close_hours(10, flags={"n11": "stuck"})
        scenario.now -= 3600
    assert not scenario.alerts
    scenario.close_hours(*[10] * 5, flags={"n11": "stuck"})
    assert not scenario.alerts
    scenario.close_hours(10, flags={"n11": "stuck"})
    assert scenario.kinds == ["suspect"]
