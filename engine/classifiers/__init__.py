"""Classifiers: ordinary networks whose graph and parameters serve to predict one node."""
