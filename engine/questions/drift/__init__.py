"""Whether new rows differ from those that a model learned from, as a question."""
