"""Typed reads and writes of a `Store`: one module for each kind of record."""
