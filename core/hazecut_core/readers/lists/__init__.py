"""Read short hand-edited tables, in which an invalid row is an error."""
