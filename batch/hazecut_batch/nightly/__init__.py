"""The nightly run: build one job per site, execute it and store the result."""
