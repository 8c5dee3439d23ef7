"""Reads the sensor's serial port. Port and sensor errors become findings, never exceptions.

An idle port first gets wake commands, then is reopened. The warm-up restarts whenever the sensor
may have been off.
"""

import errno
import logging
import os
import termios
from itertools import pairwise

import serial

from hazecut_core.model.quantities import QUANTITIES
from hazecut_edge.findings import Finding
from hazecut_edge.sensor import plantower

log = logging.getLogger(__name__)

WAKE_TIMEOUT_SECONDS = 5  # A working sensor sends a packet at least every 2.3 s.
READ_TIMEOUT_SECONDS = 15  # The first packet can take 10 s.
REOPEN_DELAY_SECONDS = 1
INVALID_SAMPLE_THRESHOLD = 5

_OPEN_ERROR_MESSAGES = {
    errno.ENOENT: "no such device; plug the adapter in or turn the UART on, and check `port`",
    errno.EACCES: "permission denied; add this user to the group dialout",
    errno.EAGAIN: "another program holds it; stop that one",
}
_NO_COUNTS = "the sensor reports mass but no particles; if this persists, replace it"
_WRONG_MODEL = "the counts rise with particle size; if the sensor is a PMS5003T, set `model`"


class Sensor:
    """A `model` sensor at `path`. Samples in the first `warm_up` seconds are dropped."""

    def __init__(self, path: str, model: str, warm_up: float) -> None:
        self.finding = Finding("waiting", f"no data from {path} yet")
        self._path = path
        self._warm_up = warm_up
        self._parser = plantower.PacketParser(model)
        self._port: serial.Serial | None = None
        self._device = path
        self._is_awake = True
        self._open_at = self._wake_at = self._reopen_at = 0.0
        self._warm_up_end: float | None = None
        self._has_unparsed_bytes = False
        self._error_code = self._fault_count = self._consecutive_invalid_count = 0

    @property
    def error_count(self) -> int:
        return self._parser.error_count + self._fault_count

    def fileno(self) -> int | None:
        return self._port.fileno() if self._port else None

    def read(self, now: float, awake: bool = True) -> list[dict[str, float]]:
        """Return the valid samples received by `now`, in monotonic seconds, without blocking.

        With `awake` false, put the sensor to sleep and discard its samples.
        """
        if not self._port and now < self._open_at:
            return []
        try:
            port = self._port or self._open_port(now)
            if awake != self._is_awake:
                self._is_awake = awake
                self._wake_at, self._reopen_at = now, now + READ_TIMEOUT_SECONDS
                if not awake:
                    port.write(plantower.SLEEP)
            data = port.read(4096)
            samples = self._parser.parse_bytes(data)
            if not awake:
                return []
            self._has_unparsed_bytes |= bool(data)
            if not samples:
                self._handle_idle_port(port, now)
        except (OSError, termios.error) as error:
            self._handle_port_error(error, now)
            return []
        return [values for sample in samples if (values := self._process_sample(sample, now))]

    def close(self) -> None:
        port, self._port = self._port, None
        if port:
            port.close()

    def _open_port(self, now: float) -> serial.Serial:
        device = os.path.realpath(self._path)
        self._device = self._path if device == self._path else f"{self._path} ({device})"
        self._port = serial.Serial(self._path, 9600, timeout=0, write_timeout=1, exclusive=True)
        self._is_awake, self._warm_up_end, self._has_unparsed_bytes = True, None, False
        self._wake_at, self._reopen_at = now, now + READ_TIMEOUT_SECONDS
        return self._port

    def _handle_idle_port(self, port: serial.Serial, now: float) -> None:
        if now >= self._reopen_at:
            self.finding = Finding("fault", self._describe_timeout())
            self._fault_count += 1
            self.close()
        elif now >= self._wake_at:
            # Sleep and passive mode both persist across a restart of the host.
            port.write(plantower.WAKE + plantower.ACTIVE_MODE)
            self._wake_at, self._warm_up_end = now + WAKE_TIMEOUT_SECONDS, None

    def _describe_timeout(self) -> str:
        if self._has_unparsed_bytes:
            return (
                f"{self._device} sends bytes but no valid packet; turn the serial console off, "
                "and check the ground wire and that this is a Plantower sensor"
            )
        return (
            f"{self._device} is silent; check 5 V, the sensor's TX to pin 10 and RX to pin 8, "
            "and that this is the header's UART (/dev/ttyAMA0 on a Pi 5)"
        )

    def _handle_port_error(self, error: OSError | termios.error, now: float) -> None:
        if self._port:
            self._fault_count += 1
            cause = "it was unplugged, or another program such as the serial console reads it"
        else:
            cause = _OPEN_ERROR_MESSAGES.get(
                error.args[0], "check that `port` is a serial port, and the cable"
            )
        self.finding = Finding("fault", f"cannot read {self._device}: {cause}")
        self._open_at = now + REOPEN_DELAY_SECONDS
        self.close()

    def _process_sample(self, sample: plantower.Sample, now: float) -> dict[str, float]:
        self._wake_at, self._reopen_at = now + WAKE_TIMEOUT_SECONDS, now + READ_TIMEOUT_SECONDS
        self._has_unparsed_bytes = False
        if sample.error_code != self._error_code:
            self._error_code = sample.error_code
            log.warning("sensor: error code changed to %d", sample.error_code)
        if self._warm_up_end is None:
            self._warm_up_end = now + self._warm_up
        values, problem = validate_sample(sample.values)
        is_warm = now >= self._warm_up_end
        if problem and is_warm:
            self._fault_count += 1
            self._consecutive_invalid_count += 1
        else:
            self._consecutive_invalid_count = 0
        if self._consecutive_invalid_count >= INVALID_SAMPLE_THRESHOLD:
            self.finding = Finding("fault", problem)
        else:
            self.finding = Finding("ok", f"data arrives on {self._device}")
        return values if is_warm else {}


def validate_sample(values: dict[str, float]) -> tuple[dict[str, float], str]:
    """Return the valid subset of `values`, and the problem with the rest ("" if none)."""
    counts = [values[name] for name in plantower.COUNTS if name in values]
    if counts and not counts[0] and values["pm10"]:
        return {}, _NO_COUNTS
    valid_values = {
        name: value
        for name, value in values.items()
        if QUANTITIES[name].minimum <= value <= QUANTITIES[name].maximum
    }
    # Counts are cumulative over larger sizes, so they cannot increase with size.
    if any(count < next_count for count, next_count in pairwise(counts)):
        return {
            name: valid_values[name] for name in valid_values if name not in plantower.COUNTS
        }, _WRONG_MODEL
    return (
        valid_values,
        "" if valid_values == values else "the sensor reports out-of-range values; replace it",
    )
