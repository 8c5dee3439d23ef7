"""Infer which columns of a table hold timestamps, sensors and values."""
