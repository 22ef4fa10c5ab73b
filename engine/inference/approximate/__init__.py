"""Answers for rows that have no exact plan: a few variables are fixed, and the rest is exact."""
