"""Fitting, searching and validating dynamic networks."""
