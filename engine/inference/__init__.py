"""Probabilities of rows, posteriors and samples."""
