"""Kernels that read CSV and JSON."""
