"""A Plantower sensor on a pseudo-terminal. `python -m hazecut_edge.emulator` runs one."""

import os
import re
import signal
import threading
import tty
from collections.abc import Mapping
from contextlib import suppress
from typing import Self

from hazecut_edge.sensor import plantower

_COMMAND = re.compile(rb"BM([\xe1\xe4])\x00([\x00\x01])")
_SET_MODE = b"\xe1"

# Approximate ratios to PM2.5, for the quantities that `values` omits.
_RATIO_TO_PM25 = {"pm1": 0.7, "pm10": 1.2, "pm1_cf1": 0.7, "pm25_cf1": 1.0, "pm10_cf1": 1.2}
_RATIO_TO_PM25 |= dict(zip(plantower.COUNTS, (120, 35, 6, 0.5, 0.13, 0.05), strict=True))


class Emulator:
    """Sends `values` every `period` seconds while entered, and at each `send_packet` call.

    Like a real sensor of `model`, it handles sleep, wake and mode commands, and keeps that state
    when the agent restarts.
    """

    def __init__(
        self, values: Mapping[str, float], model: str = "PMS7003", period: float | None = 0.2
    ) -> None:
        self.values = values
        self.is_awake = True
        self.is_active_mode = True
        self._model = model
        self._sensor_descriptor, self._host_descriptor = os.openpty()
        tty.setraw(self._host_descriptor)
        os.set_blocking(self._sensor_descriptor, False)
        self.port = os.ttyname(self._host_descriptor)
        self._stop_event = threading.Event()
        self._sender = threading.Thread(target=self._send_periodically, args=[period], daemon=True)

    def send_packet(self) -> None:
        """Handle pending commands, then send `values` if awake and in active mode."""
        self._handle_commands()
        if self.is_awake and self.is_active_mode:
            pm25 = self.values["pm25"]
            defaults = {name: min(pm25 * ratio, 0xFFFF) for name, ratio in _RATIO_TO_PM25.items()}
            self.write(plantower.encode_sample({**defaults, **self.values}, self._model))

    def write(self, data: bytes) -> None:
        """Send raw `data`. As on a UART, bytes that overflow the buffer are lost."""
        with suppress(BlockingIOError):
            os.write(self._sensor_descriptor, data)

    def __enter__(self) -> Self:
        self._sender.start()
        return self

    def __exit__(self, *error: object) -> None:
        self._stop_event.set()
        self._sender.join()
        os.close(self._sensor_descriptor)
        os.close(self._host_descriptor)

    def _send_periodically(self, period: float | None) -> None:
        while period and not self._stop_event.wait(period):
            self.send_packet()

    def _handle_commands(self) -> None:
        try:
            received = os.read(self._sensor_descriptor, 4096)
        except BlockingIOError:
            return
        for command, argument in _COMMAND.findall(received):
            is_enabled = argument == b"\x01"
            if command != _SET_MODE:
                self.is_awake = is_enabled
                if not is_enabled:
                    self.write(plantower.build_packet(command + argument))
            elif self.is_awake:
                self.is_active_mode = is_enabled
                self.write(plantower.build_packet(command + argument))


if __name__ == "__main__":
    with Emulator({"pm25": 15}, period=1) as emulator, suppress(KeyboardInterrupt):
        print(f"A simulated PMS7003 is on {emulator.port}. Ctrl-C ends it.", flush=True)
        signal.pause()
