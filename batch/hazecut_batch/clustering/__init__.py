"""Generic clustering of numeric rows, independent of air quality."""
