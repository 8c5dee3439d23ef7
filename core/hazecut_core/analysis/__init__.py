"""The analysis, shared by the hub and `analyze`. It uses no clock, socket or store."""
