"""Very many rows that came with a question, as codes of their distinct cells."""
