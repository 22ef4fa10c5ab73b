"""Fits: submitting, queueing and running them."""
