"""Explain finished episodes: events, associations with weather and calendar, and their text."""
