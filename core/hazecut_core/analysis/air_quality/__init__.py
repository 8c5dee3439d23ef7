"""Current conditions: the values, category and trend that every interface shows."""
