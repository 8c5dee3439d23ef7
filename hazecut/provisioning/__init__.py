"""Create a hub, and enroll, move and revoke its nodes."""
