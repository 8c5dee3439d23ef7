"""Convert blocks of cells to readings."""
