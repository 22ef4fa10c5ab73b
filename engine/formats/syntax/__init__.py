"""Parsing that the formats share: grammars, XML and runs of numbers."""
