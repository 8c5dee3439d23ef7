"""The stable API. Handlers that query the store are synchronous, to run in the thread pool."""
