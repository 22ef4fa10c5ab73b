"""Counts and sums of products, for the scores and tests of structure search."""
