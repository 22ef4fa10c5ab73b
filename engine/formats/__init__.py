"""Network files: one module for each format, listed in `registry`.

A reader turns text into a `draft`, and `assembly` checks it and makes the network. A writer gets
the network from `outgoing`, already spelled for its format.
"""
