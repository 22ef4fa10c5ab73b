"""Structure learning: scores, constraints, and the searches that `search` registers."""
