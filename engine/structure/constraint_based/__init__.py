"""Structure from tests of conditional independence."""
