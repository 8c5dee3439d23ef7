"""Progress display on a pipe and on a pseudo-terminal."""

import os
import pty
import subprocess
import sys
from contextlib import suppress

SCRIPT = """
import sys
from hazecut.progress import track_progress, show_progress
with show_progress("Reading [red]"):
    print(sum(track_progress(range(5), "Adding")), "rich" in sys.modules)
"""
COMMAND = [sys.executable, "-c", SCRIPT]


def test_piped_stderr_gets_no_progress_and_rich_is_not_imported():
    result = subprocess.run(COMMAND, capture_output=True, text=True, check=True)
    assert (result.stdout, result.stderr) == ("10 False\n", "")


def test_terminal_gets_progress_separate_from_stdout():
    controller, terminal = pty.openpty()
    options = {"stdout": subprocess.PIPE, "stderr": terminal, "env": os.environ | {"TERM": "xterm"}}
    with subprocess.Popen(COMMAND, **options) as process:
        os.close(terminal)
        output = b""
        with suppress(OSError):  # Linux raises EIO once the terminal is closed.
            while chunk := os.read(controller, 4096):
                output += chunk
        os.close(controller)
        assert process.stdout.read() == b"10 True\n"
    assert b"Reading [red]" in output
