"""Servers, clients and assertions shared by tests and benchmarks."""
