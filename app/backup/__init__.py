"""A whole store as one file, and back: from either kind of database to either."""
