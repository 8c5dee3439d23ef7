"""From a message to the store: rate limit, timestamps, buffer, writer and confirmations."""
