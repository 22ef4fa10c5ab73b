"""Figures derived from posteriors: intervals, information, influence and sensitivity."""
