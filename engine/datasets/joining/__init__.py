"""Several datasets as one table."""
