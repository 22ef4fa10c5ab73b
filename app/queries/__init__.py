"""Questions to a version."""
