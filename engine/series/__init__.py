"""Dynamic networks: inference along series, and learning from them."""
