"""Hourly windows: closing, checkpoints, and replay of the hours that late readings change."""
