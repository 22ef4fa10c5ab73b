"""Stored graphs."""
