"""An SMTP server on loopback that records each accepted message, and can refuse addresses."""

import email
import email.policy
import re
import threading
from collections import defaultdict
from socketserver import StreamRequestHandler, ThreadingTCPServer


class SmtpServer(ThreadingTCPServer):
    daemon_threads = True

    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url = f"mailto://127.0.0.1:{self.server_address[1]}?from=hub@example.org"
        self.reply_codes = {}  # To RCPT, by address.
        self.received_ids = defaultdict(list)  # By address.

    def __enter__(self):
        threading.Thread(target=self.serve_forever, args=(0.02,), daemon=True).start()
        return self

    def __exit__(self, *error):
        self.shutdown()
        self.server_close()


class _Handler(StreamRequestHandler):
    def handle(self):
        self.send_reply(220)
        addresses = []
        for line in self.rfile:
            command, code = line[:4].upper(), 250
            if command == b"RCPT":
                address = re.search("<(.*)>", line.decode())[1]
                if (code := self.server.reply_codes.get(address, 250)) == 250:
                    addresses.append(address)
            elif command == b"DATA":
                self.send_reply(354)
                data = b"".join(iter(self.rfile.readline, b".\r\n"))
                text = email.message_from_bytes(data, policy=email.policy.default).get_content()
                while addresses:
                    self.server.received_ids[addresses.pop()].append(text.split()[-1])
            self.send_reply(221 if command == b"QUIT" else code)

    def send_reply(self, code):
        self.wfile.write(f"{code} reply\r\n".encode())
