"""Back up a hub to one file, and restore it."""
