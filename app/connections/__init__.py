"""The limits that hold before a request reaches the app, and after its answer has left it."""
