"""An HTTP server on loopback that records JSON requests, and can fail or hang."""

import json
import threading
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

TOKEN = "Tok3nThatIsSecret"


class Webhook(ThreadingHTTPServer):
    """`get_error(payload)` returns None to accept, or a status, headers and a JSON body."""

    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.address = f"127.0.0.1:{self.server_port}"
        self.url = f"json://{self.address}/{TOKEN}?rto=60"
        self.failing = False
        self.get_error = lambda payload: None
        self.answering = threading.Event()
        self.answering.set()
        self.attempts, self.attempt_times, self.received = [], [], []

    def __enter__(self):
        threading.Thread(target=self.serve_forever, args=(0.02,), daemon=True).start()
        return self

    def __exit__(self, *error):
        self.answering.set()
        self.shutdown()
        self.server_close()


class _Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        server, is_failing = self.server, self.server.failing
        payload = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        error = (503, {}, {}) if is_failing else server.get_error(payload)
        server.attempt_times.append(time.monotonic())
        server.attempts.append(payload)
        server.answering.wait()
        if not error:
            server.received.append(payload)
        status, headers, body = error or (200, {}, {})
        self.send_response(status)
        for name, value in headers.items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(json.dumps(body).encode())

    def log_message(self, *arguments):
        pass


def extract_ids(messages):
    return [message["message"].rpartition("Id: ")[2] for message in messages]
