"""Feeds: public services that the hub polls. Each kind is one module of `FeedTask` classes."""
