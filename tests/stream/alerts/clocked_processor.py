"""A stream processor as a program, whose clock is the number in a file."""

import logging
import sys
import threading
from pathlib import Path

from hazecut.hub import create_processor
from hazecut_core.config.loading import load_settings
from hazecut_core.storage.factory import open_store

if __name__ == "__main__":
    logging.basicConfig(level=logging.DEBUG)
    settings, clock_file = load_settings(Path(sys.argv[1])), Path(sys.argv[2])
    with open_store(settings) as store:
        processor = create_processor(settings, store, clock=lambda: float(clock_file.read_text()))
        processor.run(threading.Event())
