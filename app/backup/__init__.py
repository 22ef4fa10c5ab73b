"""Backup and restore of a whole store as one file, between SQLite and Postgres in any direction."""
