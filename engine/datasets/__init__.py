"""Raw tables: reading them, guessing their kinds of column, and coding them for a model."""
