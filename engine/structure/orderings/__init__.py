"""Searches over orderings of the variables: iterated local search, and the exact optimum."""
