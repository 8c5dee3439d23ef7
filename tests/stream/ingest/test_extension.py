"""A second source and a second decoder each need one new file."""

import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from queue import SimpleQueue

import pytest

from hazecut_broker.login import build_hub_login
from hazecut_core.storage.factory import open_store
from hazecut_core.storage.tables import REJECTION
from hazecut_stream.decoders import detection, families
from hazecut_stream.processor import Processor
from hazecut_stream.sources.message import AUTO_FORMAT, Message
from tests.support.hub import read_stored_readings

FAMILY_SOURCE = """
MARKER_KEYS = ("dust",)


def extract_reading(document, problems):
    return {"pm25": document["dust"]["fine"]}
"""


class QueueSource:
    problem = ""

    def __init__(self):
        self.messages = SimpleQueue()

    def connect(self):
        pass

    def poll(self, timeout, *, is_paused):
        return [] if is_paused or self.messages.empty() else [self.messages.get()]

    def close(self):
        pass

    def push_payload(self, node, payload):
        """Wait for the acknowledgement of `payload`, and return its argument."""
        results = SimpleQueue()
        self.messages.put(Message("town", node, AUTO_FORMAT, payload, results.put))
        return results.get(timeout=30)


@pytest.fixture
def nested_decoder(tmp_path, monkeypatch):
    (tmp_path / "nested.py").write_text(FAMILY_SOURCE)
    monkeypatch.setattr(families, "__path__", [*families.__path__, str(tmp_path)])
    monkeypatch.setattr(detection, "_EXTRACTORS", detection._load_extractors())
    yield
    sys.modules.pop(f"{families.__name__}.nested", None)


def test_second_source_is_acknowledged_after_the_write(settings, nested_decoder):
    source, stop = QueueSource(), threading.Event()
    with open_store(settings) as store, ThreadPoolExecutor(1) as pool:
        processor = Processor(settings, store, build_hub_login(settings), extra_sources=[source])
        future = pool.submit(processor.run, stop)
        try:
            assert source.push_payload("n00", b'{"dust": {"fine": 12}}') is True
            assert read_stored_readings(store).select("sensor", "pm25").rows() == [("n00", 12)]
            assert source.push_payload("n00", b'{"dust": {"fine": -1}}') is False
            assert source.push_payload("n00", b'{"dust": 3}') is False
            assert source.push_payload("a/b", b'{"dust": {"fine": 12}}') is False
        finally:
            stop.set()
            future.result()
        assert len(read_stored_readings(store)) == 1
        assert "not in the format of its device" in store.read(REJECTION, "town")["reason"]
