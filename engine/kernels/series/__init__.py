"""Inference along a series, one step at a time."""
