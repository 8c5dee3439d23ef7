"""Reduce the rows of all files to one reading per sensor and time."""
