"""Two models on the same rows: the differences of their figures, with intervals."""
