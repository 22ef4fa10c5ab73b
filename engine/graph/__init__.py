"""Graphs without parameters: acyclic ones, partially directed ones, and separation."""
