"""A hub's configuration: the settings file, secrets and the sensors file."""
