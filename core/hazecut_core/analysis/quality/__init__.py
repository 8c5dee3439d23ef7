"""Quality checks that flag faulty and unconfirmed sensor-hours."""
