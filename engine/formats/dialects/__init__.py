"""One module for each file format, and the kinds of node that only some have."""
