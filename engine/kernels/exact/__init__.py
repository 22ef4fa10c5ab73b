"""Kernels that plan and run a variable elimination."""
