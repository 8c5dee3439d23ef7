"""Publish current conditions, the forecast and Home Assistant discovery on MQTT."""
