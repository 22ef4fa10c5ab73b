"""Conditional distributions: one module for each family."""
