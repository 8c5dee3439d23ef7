"""Convert timestamp cells to the UTC start of their averaging period."""
