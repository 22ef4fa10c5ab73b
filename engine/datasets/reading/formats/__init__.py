"""The formats of tables other than delimited text."""
