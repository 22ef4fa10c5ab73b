"""What is kept beside a fitted network: its figures, how it was fitted, and warnings."""
