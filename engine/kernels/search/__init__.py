"""The inner loops of the searches over graphs."""
