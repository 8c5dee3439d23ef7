"""Storage of readings and derived data: the `Store` interface, its two backends, and queries."""
