"""Mosquitto's settings, credentials and access rules, and the embedded broker."""
