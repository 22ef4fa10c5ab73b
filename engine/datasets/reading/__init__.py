"""From the bytes of an upload to columns of labels and numbers."""
