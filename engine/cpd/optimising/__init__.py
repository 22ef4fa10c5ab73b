"""What families without sufficient statistics share: their rows, and the optimiser."""
