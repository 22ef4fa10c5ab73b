"""Who may do what: keys, browser sessions, and the guard in front of every route."""
