"""Decoders from a payload to readings. `detection` selects one; `families` has one per maker."""
