"""Samples from the posterior over graphs."""
