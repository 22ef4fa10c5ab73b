"""Warm child processes, for fits and for costly requests."""
