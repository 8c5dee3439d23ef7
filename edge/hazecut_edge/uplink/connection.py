"""One MQTT connection attempt, and the resulting connection.

Each attempt uses a new paho client, so only the spool resends messages. The agent's loop drives the
socket. The connect call, which can block on DNS, runs in a thread.
"""

import socket
import ssl
import threading
from typing import Any

from paho.mqtt.client import Client, MQTTMessage
from paho.mqtt.enums import CallbackAPIVersion, MQTTProtocolVersion
from paho.mqtt.reasoncodes import ReasonCode

from hazecut_core.model import wire
from hazecut_edge.settings import NodeSettings

KEEPALIVE_SECONDS = 60
# Some brokers that lack MQTT 5 neither accept nor refuse it.
HANDSHAKE_TIMEOUT_SECONDS = {MQTTProtocolVersion.MQTTv5: 3.0, MQTTProtocolVersion.MQTTv311: 15.0}

_OFFLINE = b'{"v":%d,"online":false}' % wire.VERSION
# OpenSSL's X509_V_ERR_CERT_NOT_YET_VALID and X509_V_FLAG_NO_CHECK_TIME, which `ssl` does not name.
_NOT_YET_VALID = 9
_IGNORE_DATES = 0x200000


class Connection:
    def __init__(
        self, settings: NodeSettings, protocol: MQTTProtocolVersion, tls: ssl.SSLContext | None
    ) -> None:
        self.protocol = protocol
        self.is_ready = False
        self.failure = ""  # Why the connection ended; empty while it is open.
        self.publish_errors: dict[wire.Channel, str] = {}  # Of each channel's last publish.
        self.is_protocol_unsupported = False  # The broker may lack this MQTT version.
        self.is_refused = False  # The login or the certificate was rejected.
        self._settings = settings
        self._handshake_deadline: float | None = None
        self._unacknowledged: dict[int, wire.Channel] = {}
        self._received_payloads: list[bytes] = []
        client_id = f"hazecut:{settings.site}:{settings.node}"
        client = self._client = Client(
            CallbackAPIVersion.VERSION2, client_id, protocol=protocol, reconnect_on_failure=False
        )
        client.will_set(self._build_topic("status"), _OFFLINE, qos=1, retain=True)
        client.max_queued_messages = 100
        if settings.username:
            client.username_pw_set(settings.username, settings.password)
        client.on_connect = self._on_connect
        client.on_subscribe = self._on_subscribe
        client.on_publish = self._on_publish
        client.on_message = self._on_message
        self._connect_thread = threading.Thread(target=self._open_socket, args=[tls], daemon=True)
        self._connect_thread.start()

    def fileno(self) -> int | None:
        sock = None if self._connect_thread.is_alive() else self._client.socket()
        return sock.fileno() if sock else None

    @property
    def has_pending_output(self) -> bool:
        return self._client.want_write()

    def poll_socket(self, now: float) -> list[bytes]:
        """Do non-blocking I/O at `now` (monotonic seconds); return received confirmations."""
        if self._connect_thread.is_alive() or self.failure:
            return []
        self._handshake_deadline = (
            self._handshake_deadline or now + HANDSHAKE_TIMEOUT_SECONDS[self.protocol]
        )
        client = self._client
        client.loop_read()
        # Bytes buffered in the TLS layer do not make the socket readable.
        while isinstance(sock := client.socket(), ssl.SSLSocket) and sock.pending():
            client.loop_read()
        client.loop_write()
        client.loop_misc()
        if self.is_ready and not client.socket():
            self.failure = f"lost the connection to {self._settings.broker}"
        elif not (self.is_ready or self.failure) and (
            now > self._handshake_deadline or not client.socket()
        ):
            self.is_protocol_unsupported = True
            self.failure = (
                f"{self._settings.broker} did not complete the MQTT handshake; "
                "check the port, and whether it needs mqtts://"
            )
        payloads, self._received_payloads = self._received_payloads, []
        return payloads

    def publish_message(self, channel: wire.Channel, payload: bytes) -> None:
        message_info = self._client.publish(
            self._build_topic(channel), payload, 1, retain=channel == "status"
        )
        self._unacknowledged[message_info.mid] = channel

    def close(self) -> None:
        """Close the socket without DISCONNECT, so that the broker publishes the last will."""
        if not self._connect_thread.is_alive() and (sock := self._client.socket()):
            sock.close()

    def _build_topic(self, channel: wire.Channel) -> str:
        return wire.build_node_topic(self._settings.site, self._settings.node, channel)

    def _open_socket(self, tls: ssl.SSLContext | None) -> None:
        broker = self._settings.broker
        try:
            if tls:
                self._connect_with_tls(tls)
            else:
                self._client.connect(broker.host, broker.port, KEEPALIVE_SECONDS)
            if isinstance(sock := self._client.socket(), socket.socket):
                sock.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        except ssl.SSLCertVerificationError as error:
            self.is_refused = True
            self.failure = (
                f"refused the certificate of {broker} ({error.verify_message}); "
                "check that `broker` and `ca` are this hub's"
            )
        except (ssl.SSLError, ConnectionResetError):
            self.failure = f"TLS handshake with {broker} failed; check that this is the TLS port"
        except OSError as error:
            self.failure = (
                f"cannot reach {broker} ({error.strerror or error}); "
                "check the network, the address and that the hub runs"
            )

    def _connect_with_tls(self, context: ssl.SSLContext) -> None:
        broker = self._settings.broker
        context.verify_flags &= ~_IGNORE_DATES
        self._client.tls_set_context(context)
        try:
            self._client.connect(broker.host, broker.port, KEEPALIVE_SECONDS)
        except ssl.SSLCertVerificationError as error:
            if error.verify_code != _NOT_YET_VALID:
                raise
            # The node's clock may be stale until this hub sets it. Signatures and the host name
            # are still verified.
            context.verify_flags |= _IGNORE_DATES
            self._client.connect(broker.host, broker.port, KEEPALIVE_SECONDS)

    def _on_connect(self, client: Client, _: Any, flags: Any, code: ReasonCode, *args: Any) -> None:
        if not code.is_failure:
            client.subscribe(self._build_topic("confirm"))
            return
        self.is_refused = True
        self.is_protocol_unsupported = code == "Unsupported protocol version"
        self.failure = (
            f"{self._settings.broker} refused this node ({code}); "
            "check `username` and `password`, and that the node is not revoked"
        )

    def _on_subscribe(self, _: Client, __: Any, mid: int, codes: Any, *args: Any) -> None:
        if codes[0].is_failure:
            self.failure = (
                f"not authorised to read {self._build_topic('confirm')}; check the access rules"
            )
        else:
            self.is_ready = True

    def _on_publish(self, _: Client, __: Any, mid: int, code: ReasonCode, *args: Any) -> None:
        channel = self._unacknowledged.pop(mid)
        self.publish_errors.pop(channel, None)
        if code.is_failure:
            cause = "not authorised" if code == "Not authorized" else str(code)
            self.publish_errors[channel] = (
                f"the broker refuses {self._build_topic(channel)}: {cause}; "
                "readings stay in the spool; check `site`, `node` and the access rules"
            )

    def _on_message(self, _: Client, __: Any, message: MQTTMessage) -> None:
        if not message.retain:
            self._received_payloads.append(bytes(message.payload))
