"""Spooled readings to the hub: the MQTT connection and the delivery protocol."""
