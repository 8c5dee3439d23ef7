"""The node's clock: time from NTP and from the hub."""

from hazecut_edge.clock import ClockSample, NodeClock

BOOT = 1_767_225_617.25


def test_system_clock_is_ignored_until_synchronized():
    clock = NodeClock()
    clock.sync_to_system_time(ClockSample(100, BOOT - 10_800, is_synchronized=False))
    assert clock.source == "unset"
    clock.sync_to_system_time(ClockSample(101, BOOT + 101, is_synchronized=True))
    assert (clock.source, clock.offset) == ("ntp", BOOT)


def test_offset_survives_ntp_loss_and_manual_clock_change():
    clock = NodeClock()
    clock.sync_to_system_time(ClockSample(0, BOOT, is_synchronized=True))
    clock.sync_to_system_time(ClockSample(40_000, 5.0, is_synchronized=False))
    assert (clock.source, clock.offset) == ("ntp", BOOT)


def test_hub_time_applies_only_without_ntp():
    clock = NodeClock()
    clock.sync_to_system_time(ClockSample(0, BOOT, is_synchronized=True))
    clock.sync_to_hub_time(BOOT + 500, uptime=10, round_trip=0.25)
    assert clock.offset == BOOT
    clock.sync_to_system_time(ClockSample(20, BOOT + 20, is_synchronized=False))
    clock.sync_to_hub_time(BOOT + 520, uptime=20, round_trip=0.25)
    assert (clock.source, clock.offset) == ("hub", BOOT + 500)


def test_hub_time_is_clamped_to_round_trip_bounds():
    clock = NodeClock()
    clock.sync_to_hub_time(BOOT + 10, uptime=10, round_trip=60)
    clock.sync_to_hub_time(86_400, uptime=10, round_trip=0.25)  # The hub's clock is unset.
    assert clock.source == "unset"
    clock.sync_to_hub_time(BOOT + 20, uptime=20, round_trip=0.25)
    clock.sync_to_hub_time(BOOT + 25, uptime=30, round_trip=8)
    assert clock.offset == BOOT
    clock.sync_to_hub_time(BOOT - 60, uptime=40, round_trip=0.25)
    assert clock.offset == BOOT - 99.75
