"""The broker of a hub with no address: an MQTT 3.1.1 server with a durable queue."""
