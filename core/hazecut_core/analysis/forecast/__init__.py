"""Forecast a site's mean PM2.5 from 1 to 24 hours ahead, from its own history."""
