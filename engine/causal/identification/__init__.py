"""What the graph alone says of an effect."""
