"""Monotone maps from a column's own units to scores, on which a Gaussian describes it well."""
