"""The read-only HTTP server: the page and its documents, `/api/v1`, `/metrics` and `/healthz`."""
