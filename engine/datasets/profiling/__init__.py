"""Summaries of a table's columns, and a guess at the kind of each."""
