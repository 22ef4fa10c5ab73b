"""Uploaded tables: reading, profiling, storing and coding them."""
