"""Questions to a dynamic model, whose rows are the steps of series."""
