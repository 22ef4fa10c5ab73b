"""Filtering, smoothing, decoding and drawing, in time that is linear in the steps."""
