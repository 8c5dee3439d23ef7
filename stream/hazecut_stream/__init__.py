"""The stream processor: sources, decoders, ingest, hourly windows, alerts and health."""
