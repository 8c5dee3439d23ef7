"""Delivery from the outbox: alerts to MQTT, and messages to each recipient's targets."""
