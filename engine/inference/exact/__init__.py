"""Exact inference: variable elimination, planned once and run over blocks of rows."""
