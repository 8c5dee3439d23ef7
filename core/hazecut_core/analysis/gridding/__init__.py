"""Interpolation of sensor values onto an area's grid."""
