"""The routes that only some models answer, which a test of every question has to set apart."""

ABOUT_CAUSES = "identify", "effect", "counterfactual", "check-graph"
ABOUT_SERIES = "filter", "smooth", "decode", "forecast"
