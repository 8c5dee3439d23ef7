"""The spool: persistence, timestamps, corruption, eviction and restores."""

import errno
import os
import subprocess
import sys

import pytest
from hypothesis import given
from hypothesis import strategies as st

from hazecut_edge.clock import NodeClock
from hazecut_edge.findings import NodeError
from hazecut_edge.sensor.sampling import IntervalMean
from hazecut_edge.spool.queue import CAPACITY, Spool
from hazecut_edge.spool.records import RECORDS_PER_FILE
from hazecut_edge.spool.sequences import SequenceSet

NOON = 1_767_268_800
DAY = 86_400
BOOT_ID, NEXT_BOOT_ID = b"a" * 16, b"b" * 16


def fill_spool(spool, count):
    first = spool.newest_seq + 1
    spool.add_timed_readings(
        (NOON + 60 * n, {"pm25": n % 500}) for n in range(first, first + count)
    )


def add_means(spool, minutes, clock, system_error=0):
    for minute in minutes:
        mean = IntervalMean(60.0 * minute, 60, {"pm25": minute})
        spool.add_mean(mean, clock, NOON + 60 * minute + system_error)


def get_record_file(data_directory):
    (path,) = data_directory.rglob("*.readings")
    return path


@given(*[st.sets(st.integers(0, 30))] * 2)
def test_sequence_set_matches_builtin_set(a, b):
    x, y = SequenceSet.from_numbers(a), SequenceSet.from_numbers(b)
    assert [list(x | y), list(x - y), list(x & y)] == [sorted(a | b), sorted(a - b), sorted(a & b)]
    assert (len(x), 7 in x) == (len(a), 7 in a)


def test_readings_and_confirmations_survive_restart(tmp_path):
    spool = Spool(tmp_path)
    values = {"pm25": 12.34, "n0_3": 65535.0, "temperature": -5.0}
    spool.add_timed_readings([(NOON + 60 * n, values) for n in range(5)])
    spool.confirm_readings(SequenceSet([(0, 1), (3, 3), (5, 99)]), NOON)
    reopened = Spool(tmp_path)
    fill_spool(reopened, 1)
    assert (reopened.id, list(reopened.unconfirmed)) == (spool.id, [2, 4, 5])
    assert [(r.time, r.values) for r in reopened.fetch_readings(SequenceSet.from_numbers([2]))] == [
        (NOON + 120, values)
    ]


@pytest.mark.parametrize("system_error", [-3 * 3600, 3 * 3600])
def test_untimed_readings_are_held_until_clock_is_set(tmp_path, system_error):
    add_means(Spool(tmp_path, BOOT_ID), range(6), NodeClock(), system_error)
    spool = Spool(tmp_path, BOOT_ID)
    add_means(spool, range(6, 10), spool.restore_clock(), system_error)
    assert (len(spool.unconfirmed), len(spool.sendable)) == (10, 0)
    spool.assign_timestamps(NodeClock("hub", NOON + 7.5))
    assert len(spool.sendable) == 10
    timestamps = [
        (reading.time, reading.has_trusted_time) for reading in Spool(tmp_path).iter_readings()
    ]
    assert timestamps == [(NOON + 60 * minute, True) for minute in range(10)]


def test_untimed_readings_of_previous_boot_stay_untrusted(tmp_path):
    add_means(Spool(tmp_path, BOOT_ID), range(3), NodeClock(), -3600)
    spool = Spool(tmp_path, NEXT_BOOT_ID)
    add_means(spool, range(2), NodeClock())
    assert list(spool.sendable) == [0, 1, 2]
    spool.assign_timestamps(NodeClock("ntp", NOON + DAY))
    is_trusted = [reading.has_trusted_time for reading in spool.iter_readings()]
    assert is_trusted == [False] * 3 + [True] * 2
    assert next(spool.iter_readings()).time == NOON - 3600


def test_clock_is_restored_only_within_one_boot(tmp_path):
    add_means(Spool(tmp_path, BOOT_ID), [4], NodeClock("hub", NOON + 7.5))
    clock = Spool(tmp_path, BOOT_ID).restore_clock()
    assert (clock.source, clock.offset) == ("hub", NOON + 7.5)
    assert Spool(tmp_path, NEXT_BOOT_ID).restore_clock().source == "unset"


def test_backward_clock_step_repeats_no_timestamp(tmp_path):
    spool = Spool(tmp_path, BOOT_ID)
    add_means(spool, range(5), NodeClock("hub", NOON))
    add_means(spool, range(5, 10), NodeClock("ntp", NOON - 120))
    assert [reading.time for reading in spool.iter_readings()] == [NOON + 60 * n for n in range(8)]


@given(st.integers(0, 20 * 128 - 1), st.binary(min_size=1, max_size=300))
def test_corruption_affects_only_overlapping_records(tmp_path_factory, start, noise):
    data_directory = tmp_path_factory.mktemp("spool")
    fill_spool(Spool(data_directory), 20)
    before = get_record_file(data_directory).read_bytes()
    after = (before[:start] + noise + before[start + len(noise) :])[: len(before)]
    get_record_file(data_directory).write_bytes(after)
    intact = [n for n in range(20) if before[128 * n :][:128] == after[128 * n :][:128]]
    spool = Spool(data_directory)
    assert [reading.values["pm25"] for reading in spool.fetch_readings(spool.sendable)] == intact
    assert (Spool(data_directory).damaged_count, list(spool.unconfirmed)) == (
        20 - len(intact),
        intact,
    )


def test_truncated_last_record_is_counted_and_next_is_intact(tmp_path):
    fill_spool(Spool(tmp_path), 3)
    os.truncate(get_record_file(tmp_path), 2 * 128 + 50)
    spool = Spool(tmp_path)
    fill_spool(spool, 1)
    assert [reading.seq for reading in spool.fetch_readings(spool.sendable)] == [0, 1, 3]
    assert spool.damaged_count == 1


def test_confirmed_sequence_number_is_not_reused_after_truncation(tmp_path):
    spool = Spool(tmp_path)
    fill_spool(spool, 5)
    spool.confirm_readings(spool.sendable, NOON)
    os.truncate(get_record_file(tmp_path), 128)
    spool = Spool(tmp_path)
    fill_spool(spool, 1)
    assert list(spool.sendable) == [5]


def test_corrupt_ack_log_causes_only_resends(tmp_path):
    spool = Spool(tmp_path)
    fill_spool(spool, 9)
    spool.confirm_readings(SequenceSet([(0, 3)]), NOON)
    (ledger,) = tmp_path.rglob("ledger")
    ledger.write_bytes(ledger.read_bytes().replace(b"[0, 3]", b"[0, 7]"))
    reopened = Spool(tmp_path)
    assert (reopened.id, len(reopened.sendable)) == (spool.id, 9)


def test_written_readings_survive_sigkill(tmp_path):
    writer_script = """if True:
        import pathlib, sys
        from hazecut_edge.spool.queue import Spool
        spool = Spool(pathlib.Path(sys.argv[1]))
        while True:
            spool.add_timed_readings([(1e9 + spool.newest_seq, {"pm25": 1})])
            spool.confirm_readings(spool.sendable, 1e9)
            print(spool.newest_seq, flush=True)
    """
    for _ in range(3):
        with subprocess.Popen(
            [sys.executable, "-c", writer_script, tmp_path], stdout=-1
        ) as process:
            written = [int(process.stdout.readline()) for _ in range(20)]
            process.kill()
        stored_seqs = [reading.seq for reading in Spool(tmp_path).iter_readings()]
        assert stored_seqs == list(range(len(stored_seqs)))
        assert written[-1] in stored_seqs


def test_full_spool_evicts_oldest_file_and_counts_loss(tmp_path):
    spool = Spool(tmp_path, capacity=2 * RECORDS_PER_FILE)
    fill_spool(spool, 2 * RECORDS_PER_FILE)
    spool.confirm_readings(SequenceSet([(0, 79)]), NOON)
    assert spool.evicted_count == 0
    fill_spool(spool, 1)
    reopened = Spool(tmp_path)
    assert (reopened.evicted_count, len(reopened.unconfirmed)) == (
        RECORDS_PER_FILE - 80,
        RECORDS_PER_FILE + 1,
    )
    assert CAPACITY - RECORDS_PER_FILE >= 366 * 24 * 60


def test_full_disk_evicts_only_confirmed_readings(tmp_path, monkeypatch):
    spool = Spool(tmp_path)
    fill_spool(spool, RECORDS_PER_FILE + 1)
    oldest = min(tmp_path.rglob("*.readings"))

    def raise_if_full(descriptor):
        if oldest.exists():
            raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr(os, "fsync", raise_if_full)
    with pytest.raises(OSError, match="No space"):
        fill_spool(spool, 1)
    spool.confirm_readings(spool.sendable, NOON)
    fill_spool(spool, 1)
    assert (spool.evicted_count, list(spool.sendable)) == (0, [RECORDS_PER_FILE + 1])


def test_restore_revokes_confirmations_since_backup_once(tmp_path):
    spool = Spool(tmp_path)
    fill_spool(spool, 40)
    # Readings 10 to 19 are old, but were confirmed late.
    for day, numbers in [(0, (0, 9)), (1, (20, 29)), (4, (10, 19)), (5, (30, 39))]:
        spool.confirm_readings(SequenceSet([numbers]), NOON + day * DAY)
    spool.apply_restore("first", NOON + 3 * DAY)
    assert spool.unconfirmed.ranges == [(10, 39)]
    spool.confirm_readings(spool.sendable, NOON + 6 * DAY)
    spool = Spool(tmp_path)
    spool.apply_restore("first", NOON + 3 * DAY)
    assert not spool.unconfirmed
    spool.apply_restore("second", NOON - 9 * DAY)
    assert len(spool.unconfirmed) == 40


def test_newer_spool_version_is_rejected(tmp_path):
    (tmp_path / "spool-v2").mkdir()
    with pytest.raises(NodeError, match="newer hazecut"):
        Spool(tmp_path)
