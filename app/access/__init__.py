"""Authentication and authorisation: API keys, browser sessions, scopes and the rate limit."""
