"""Structure search over rows with missing cells."""
