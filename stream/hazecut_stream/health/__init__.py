"""Node records, the heartbeat, and the single-writer lock."""
