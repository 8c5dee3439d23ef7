"""Read and validate sensor names and locations."""
