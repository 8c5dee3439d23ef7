"""Sources of messages. Each implements `message.Source` and interprets no payload."""
