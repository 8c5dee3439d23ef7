"""Offline analysis of files and tables: `analyze` and `evaluate`."""
