"""Station clusters: daily means per station, and MV-MTC on them."""
