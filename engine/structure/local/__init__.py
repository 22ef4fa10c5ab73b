"""Local searches, which change one edge at a time."""
