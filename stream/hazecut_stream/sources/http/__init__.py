"""HTTP push: devices send readings, each with its own credential."""
