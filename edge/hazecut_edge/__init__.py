"""The node agent. A reading passes through `sensor`, `spool` and `uplink`, driven by `agent`."""

# A node runs from a zip archive, which has no package metadata to read the version from.
VERSION = "0.1.0"
