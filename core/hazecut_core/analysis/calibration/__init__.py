"""Corrections from measured to calibrated PM2.5."""
