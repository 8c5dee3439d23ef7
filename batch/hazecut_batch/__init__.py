"""Batch analysis: episode types, station clusters and their nightly run."""
