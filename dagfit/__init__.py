"""Bayesian networks from DataFrames: the service's engine, in your own process."""
