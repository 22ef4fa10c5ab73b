"""What a change would do: whether a graph lets it be known, and then how much it is."""
