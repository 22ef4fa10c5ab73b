"""Kernels of the logistic, neural, noisy-OR and additive families."""
