"""The broker of a hub with an address: Mosquitto's generated files and its process."""
