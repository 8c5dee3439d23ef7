"""The command line. A command parses, calls and prints, and imports lazily for fast startup."""
