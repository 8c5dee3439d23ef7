"""Code shared by all parts. This file imports nothing, because nodes bundle it."""
