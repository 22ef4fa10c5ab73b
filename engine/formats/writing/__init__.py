"""What the writers share: spelling, order and placement."""
