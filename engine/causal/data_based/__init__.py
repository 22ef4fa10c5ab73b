"""Effects and tests from rows, for which the model gives only the graph."""
