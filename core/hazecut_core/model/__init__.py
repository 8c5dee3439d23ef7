"""The data model. This file imports nothing, because nodes bundle `wire` and `quantities`."""
