"""An MQTT client that records its messages, acks and disconnection."""

import ssl

from paho.mqtt.client import Client, MQTTv5, MQTTv311
from paho.mqtt.enums import CallbackAPIVersion

from hazecut_core.config.login import BrokerLogin
from tests.support.servers import wait_until


def build_tls_login(port, ca_pem, username=None, password=None):
    context = ssl.create_default_context(cadata=ca_pem.decode())
    context.verify_flags |= ssl.VERIFY_X509_STRICT  # The default from Python 3.13.
    return BrokerLogin("127.0.0.1", port, username, password, context)


class RecordingClient:
    """Connects once and never reconnects. `persistent_session` disables the clean session."""

    def __init__(self, login, client_id="", *, v5=False, persistent_session=False, will=None):
        self.messages, self.is_disconnected = [], False
        self._reason_codes = {}
        self.client = client = Client(
            CallbackAPIVersion.VERSION2,
            client_id,
            clean_session=None if v5 else not persistent_session,
            protocol=MQTTv5 if v5 else MQTTv311,
            reconnect_on_failure=False,
        )
        client.username_pw_set(login.username, login.password)
        if will:
            client.will_set(will, b'{"v": 1, "online": false}', 1, retain=True)
        if login.tls:
            client.tls_set_context(login.tls)
        client.on_connect = lambda c, u, flags, reason, p: self._reason_codes.update({0: reason})
        client.on_publish = lambda c, u, mid, reason, p: self._reason_codes.update({mid: reason})
        client.on_subscribe = lambda c, u, mid, reasons, p: self._reason_codes.update(
            {mid: reasons[0]}
        )
        client.on_message = lambda c, u, message: self.messages.append(
            (message.topic, message.payload)
        )
        client.on_disconnect = lambda *_: setattr(self, "is_disconnected", True)
        client.connect(login.host, login.port)
        client.loop_start()
        self.connect_reason = self._wait_for_ack(0)

    def subscribe(self, topic):
        self._wait_for_ack(self.client.subscribe(topic, 1)[1])
        return self

    def publish(self, topic, payload=b"{}", retain=False):
        """Return the PUBACK's reason code, or None if the broker disconnected."""
        return self._wait_for_ack(self.client.publish(topic, payload, 1, retain).mid)

    def publish_many(self, topic, payloads):
        self._wait_for_ack([self.client.publish(topic, payload, 1) for payload in payloads][-1].mid)

    def wait_for_messages(self, count):
        wait_until(lambda: len(self.messages) >= count, poll_interval=0.005)
        return self.messages

    def _wait_for_ack(self, mid):
        wait_until(lambda: mid in self._reason_codes or self.is_disconnected, poll_interval=0.005)
        return self._reason_codes.get(mid)

    def __enter__(self):
        return self

    def __exit__(self, *error):
        self.client.disconnect()
        self.client.loop_stop()
