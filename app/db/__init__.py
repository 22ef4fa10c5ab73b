"""Tables, sessions and the blob store."""
