"""Holding rows out, and how well a model predicts them."""
