"""The durable queue of readings: record files and the log of the hub's confirmations."""
