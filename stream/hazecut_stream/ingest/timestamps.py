"""Give each decoded reading its time, or hold it if that time cannot be trusted."""

from collections.abc import Iterable

from hazecut_core.model.time import DAY
from hazecut_core.model.wire import MAX_AHEAD_SECONDS
from hazecut_stream.clock import HubClock
from hazecut_stream.decoders.rows import TIME, Row, is_spooled, replace_time
from hazecut_stream.ingest.held import HeldReading, HoldReason
from hazecut_stream.ingest.local_time import LocalTimeTracker, TimeMatch
from hazecut_stream.ingest.nodes import PendingMessage

MAX_HISTORY_GAP_SECONDS = 365 * DAY

_MAX_CLOCK_TIME = 2**32  # A later time is in the wrong unit, and says nothing about any clock.


class Timestamper:
    def __init__(self, clock: HubClock) -> None:
        self._clock = clock
        self.has_clock_agreed = False  # Set when a node that was ahead of the hub no longer is.

    def assign_times(self, message: PendingMessage, is_retained: bool) -> None:
        """Complete `message.decoded.rows`, and fill `message.held`."""
        decoded = message.decoded
        if decoded.rows:
            self._track_stated_times(message)
        if decoded.ahead:
            self._hold_ahead_rows(message)
        if decoded.too_old:
            _hold_rows(message, HoldReason.TOO_OLD, decoded.too_old)
        if decoded.untimed:
            self._stamp_untimed_rows(message, is_retained)

    def _track_stated_times(self, message: PendingMessage) -> None:
        node, decoded, rows = message.node, message.decoded, message.decoded.rows
        newest_time = rows[-1][TIME] if decoded.is_ascending else max(row[TIME] for row in rows)
        if not decoded.is_ascending:
            message.may_conflict = True
        elif rows[0][TIME] <= node.newest_time:
            # A spool's backlog follows its newest reading, and must not cost a query a message.
            is_backlog = len(rows) > 1 and is_spooled(rows[0])
            message.may_conflict = not is_backlog or rows[0][TIME] <= node.newest_backlog_time
            if is_backlog:
                node.newest_backlog_time = max(node.newest_backlog_time, newest_time)
        if newest_time > node.newest_time:
            node.newest_time = newest_time
            node.intervals.add_message(newest_time, rows)
        age = message.received - newest_time
        if age > MAX_HISTORY_GAP_SECONDS:
            message.may_predate_site = len(rows) == 1 and not is_spooled(rows[0])
        elif node.lead_seconds and age <= MAX_AHEAD_SECONDS:
            node.lead_seconds, self.has_clock_agreed = 0.0, True

    def _hold_ahead_rows(self, message: PendingMessage) -> None:
        node, decoded = message.node, message.decoded
        newest_time = max(row[TIME] for row in decoded.ahead)
        if newest_time < _MAX_CLOCK_TIME:
            node.lead_seconds, node.last_ahead = newest_time - message.received, message.received
        # A spooled reading stays unconfirmed, so its node keeps it and sends it again.
        unspooled = [row for row in decoded.ahead if not is_spooled(row)]
        decoded.problems += (HoldReason.AHEAD.value,) * (len(decoded.ahead) - len(unspooled))
        _hold_rows(message, HoldReason.AHEAD, unspooled)

    def _stamp_untimed_rows(self, message: PendingMessage, is_retained: bool) -> None:
        rows = message.decoded.untimed
        if is_retained:
            message.decoded.problems += ("retained, with no time or no offset",) * len(rows)
        elif len(rows) > 1:
            _hold_rows(message, HoldReason.NO_TIME, (row for row in rows if row[TIME] is None))
            local_rows = (row for row in rows if row[TIME] is not None)
            _hold_rows(message, HoldReason.NO_OFFSET, local_rows)
        elif rows[0][TIME] is None or self._accept_local_time(message, rows[0]):
            self._stamp_row(message, rows[0], message.received)

    def _accept_local_time(self, message: PendingMessage, row: Row) -> bool:
        """Return whether `row` is the present. If not, hold it."""
        node = message.node
        tracker = node.local_time = node.local_time or LocalTimeTracker()
        match = tracker.classify_time(row[TIME], message.received)
        reading = HeldReading(node.site, node.name, HoldReason.NO_OFFSET, row, message.received)
        if tracker.run_length == 1:
            node.undecided.clear()
        if match is TimeMatch.PACE:
            if not self._clock.is_behind(message.received):
                message.promoted = tuple(node.undecided)
                for earlier in message.promoted:
                    self._stamp_row(message, earlier.row, earlier.received)
            node.undecided.clear()
            return True
        if match is TimeMatch.OFFSET:
            message.provisional = reading
            return True
        if match is TimeMatch.BACKLOG:
            _hold_provisional_rows(reversed(node.pending))
        node.undecided.append(reading)
        message.held += (reading,)
        return False

    def _stamp_row(self, message: PendingMessage, row: Row, arrival_time: float) -> None:
        node = message.node
        stamp = node.allocate_stamp(arrival_time)
        if self._clock.is_behind(arrival_time):
            message.held += (HeldReading(node.site, node.name, HoldReason.HUB_CLOCK, row, stamp),)
            return
        self._clock.record_arrival_stamp(node.site, node.name, stamp)
        node.intervals.add_message(stamp)
        message.decoded.rows.append(replace_time(row, stamp))


def _hold_rows(message: PendingMessage, reason: HoldReason, rows: Iterable[Row]) -> None:
    site, name = message.node.site, message.node.name
    message.held += tuple(HeldReading(site, name, reason, row, message.received) for row in rows)


def _hold_provisional_rows(newest_first: Iterable[PendingMessage]) -> None:
    """Withdraw the stamps of the unwritten messages that fitted an offset by coincidence."""
    for message in newest_first:
        if message.provisional is None or message.held:
            return
        message.decoded.rows.pop()
        message.held = (message.provisional,)
