"""The JSON documents that the page displays. Rules are applied here, never in the page."""
