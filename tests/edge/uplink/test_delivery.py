"""The delivery protocol against a simulated hub, with message loss and delay."""

import json
from collections import Counter, deque

import pytest
from hypothesis import given
from hypothesis import strategies as st

from hazecut_core.model import wire
from hazecut_edge.spool.queue import Spool
from hazecut_edge.uplink.delivery import BATCH_SIZE, MAX_INFLIGHT_READINGS, DeliverySession

NOON = 1_767_268_800
STATUS = {"v": 1, "online": True, "clock": "ntp", "problem": "", "damaged": 0}


class DeliveryHarness:
    """A delivery session and a hub that follows the wire protocol, on a manual clock."""

    def __init__(self, data_directory, readings=0):
        self.spool = Spool(data_directory)
        self.delivery = DeliverySession(self.spool, 60)
        self.now, self.delay, self.should_drop = 0.0, 0.0, lambda: False
        self.sent, self.stored, self.restores = [], Counter(), []
        self._inflight, self._unconfirmed = deque(), []
        if readings:
            self.add_readings(*range(NOON - 60 * readings, NOON, 60))

    def add_readings(self, *times):
        self.spool.add_timed_readings((time, {"pm25": 7.5}) for time in times)

    def run(self, seconds, step=0.5):
        for _ in range(round(seconds / step)):
            for channel, payload in self.delivery.build_messages(self.now, STATUS):
                self.sent.append((channel, json.loads(payload)))
                if not self.should_drop():
                    self._inflight.append((self.now + self.delay, *self.sent[-1]))
            while self._inflight and self._inflight[0][0] <= self.now:
                self._handle_message(*self._inflight.popleft()[1:])
            self.now += step

    def get_sent(self, channel):
        return [content for sent_channel, content in self.sent if sent_channel == channel]

    def send_reply(self, **overrides):
        stored, self._unconfirmed = wire.to_ranges(self._unconfirmed), []
        reply = {
            "v": 1,
            "at": NOON + self.now,
            "spool": self.spool.id,
            "stored": stored,
        } | overrides
        if not self.should_drop():
            return self.delivery.handle_confirmation(json.dumps(reply).encode(), self.now)
        return None

    def _handle_message(self, channel, content):
        if channel == "status":
            self.send_reply(ask=content["ask"], time=NOON + self.now, restores=self.restores)
            return
        for reading in content if isinstance(content, list) else [content]:
            if reading["time"] <= NOON + self.now + wire.MAX_AHEAD_SECONDS:
                self.stored[reading["seq"]] += 1
                self._unconfirmed.append(reading["seq"])
        if isinstance(content, list) or len(self._unconfirmed) >= wire.CONFIRM_EVERY:
            self.send_reply()


def test_newest_reading_is_sent_first_then_backlog_in_batches(tmp_path):
    harness = DeliveryHarness(tmp_path, 1901)
    harness.run(5)
    newest, *batches = harness.get_sent("readings")
    assert newest == {
        "v": 1,
        "spool": harness.spool.id,
        "seq": 1900,
        "time": NOON - 60,
        "pm25": 7.5,
    }
    assert [len(batch) for batch in batches] == [BATCH_SIZE] * 9 + [100]
    assert harness.stored == Counter(range(1901))
    assert [status["backlog"] for status in harness.get_sent("status")] == [
        1900,
        1900,
        1100,
        300,
        0,
    ]


def test_unresponsive_hub_gets_one_window_and_live_readings(tmp_path):
    harness = DeliveryHarness(tmp_path, 5000)
    harness.run(0.5)
    harness.should_drop, harness.sent = lambda: True, []
    harness.run(600)
    harness.add_readings(NOON + 600)
    harness.run(1)
    *batches, live_reading = harness.get_sent("readings")
    assert (sum(map(len, batches)), live_reading["seq"]) == (MAX_INFLIGHT_READINGS, 5000)
    assert len(harness.get_sent("status")) < 20
    assert harness.delivery.finding.state == "fault"


def test_steady_state_sends_each_reading_once_and_one_status_per_ten(tmp_path):
    harness = DeliveryHarness(tmp_path)
    for minute in range(100):
        harness.add_readings(NOON + 60 * minute)
        harness.run(60, step=5)
    assert harness.stored == Counter(range(100))
    assert [status["backlog"] for status in harness.get_sent("status")] == [0] * 10


def test_asks_stop_after_slow_hub_confirms_backlog(tmp_path):
    harness = DeliveryHarness(tmp_path, 3000)
    harness.delay = 20
    harness.run(400)
    harness.sent = []
    harness.run(300)
    assert (harness.sent, harness.stored) == ([], Counter(range(3000)))


def test_resubscribed_hub_triggers_immediate_resend(tmp_path):
    harness = DeliveryHarness(tmp_path)
    harness.run(1)
    harness.should_drop = lambda: True
    harness.add_readings(NOON)
    harness.run(60)
    harness.should_drop = lambda: False
    assert harness.send_reply(ask=harness.get_sent("status")[-1]["ask"], time=NOON) is None
    harness.run(1)
    assert harness.stored == {0: 1}


@given(st.randoms(use_true_random=True), st.floats(0, 0.5), st.sampled_from([0, 3, 30]))
def test_every_reading_is_stored_under_random_loss(tmp_path_factory, random, loss, delay):
    harness = DeliveryHarness(tmp_path_factory.mktemp("node"), 420)
    harness.delay, harness.should_drop = delay, lambda: random.random() < loss
    for minute in range(10):
        harness.add_readings(NOON + 60 * minute)
        harness.run(60, step=3)
        if random.random() < 0.2:
            harness.delivery = DeliverySession(harness.spool, 60)
        assert set(range(421 + minute)) - set(harness.stored) <= set(harness.spool.unconfirmed)
    harness.should_drop = lambda: False
    harness.run(1000, step=10)
    assert (set(harness.stored), len(harness.spool.unconfirmed)) == (set(range(430)), 0)


def test_lost_readings_are_resent_with_backoff(tmp_path):
    harness = DeliveryHarness(tmp_path, 50)
    harness.should_drop = lambda: harness.sent[-1][0] == "readings"
    harness.run(600)
    assert 10 < len(harness.get_sent("readings")) < 25
    assert "access rules" in harness.delivery.finding.text
    harness.should_drop = lambda: False
    harness.run(62)
    assert (harness.stored, harness.delivery.finding.state) == (Counter(range(50)), "ok")


def test_future_readings_are_deferred_without_blocking_others(tmp_path):
    harness = DeliveryHarness(tmp_path)
    harness.add_readings(*range(NOON + 3600, NOON + 4600), *range(NOON - 10, NOON), NOON + 3000)
    harness.run(600)
    assert harness.stored == Counter(range(1000, 1010))
    assert (len(harness.get_sent("readings")), harness.delivery.has_deferred_readings) == (2, True)
    harness.run(4400, step=5)
    assert (harness.stored, harness.delivery.has_deferred_readings) == (
        Counter(range(1011)),
        False,
    )


def test_refused_reading_is_not_resent_and_other_spool_id_is_ignored(tmp_path):
    harness = DeliveryHarness(tmp_path, 3)
    harness.send_reply(refused=[[0, 0]])
    harness.send_reply(spool="another", stored=[[0, 2]])
    harness.run(5)
    assert harness.stored == {1: 1, 2: 1}


def test_restore_resends_readings_once(tmp_path):
    harness = DeliveryHarness(tmp_path, 300)
    harness.run(5)
    harness.restores = [{"id": "r1", "since": NOON}]
    harness.run(2000, step=5)
    assert harness.stored == dict.fromkeys(range(300), 2)


def test_hub_time_includes_round_trip(tmp_path):
    harness = DeliveryHarness(tmp_path)
    harness.delay = 99
    harness.run(0.5)
    assert harness.send_reply(ask=harness.get_sent("status")[0]["ask"], time=NOON) == (NOON, 0.5)


@pytest.mark.parametrize(
    "invalid_fields",
    [
        {"v": 2},
        {"v": None},
        {"at": "noon"},
        {"stored": [[1]]},
        {"stored": 5},
        {"restores": [1]},
        {"time": float("nan")},
        {"refused": [[0, float("inf")]]},
    ],
)
def test_invalid_confirmation_is_logged_and_ignored(tmp_path, caplog, invalid_fields):
    harness = DeliveryHarness(tmp_path, 3)
    harness.send_reply(**{"stored": [[0, 2]]} | invalid_fields)
    for payload in (b"", b"\xff", b"[]", b"[" * 5000):
        harness.delivery.handle_confirmation(payload, 0)
    assert len(harness.spool.unconfirmed) == 3
    assert caplog.text.count("ignored an invalid confirmation") == 5
