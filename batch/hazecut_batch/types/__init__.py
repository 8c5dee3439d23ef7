"""Episode types: the default grouping, the paper's features, numbering and descriptions."""
