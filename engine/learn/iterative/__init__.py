"""Fits that climb the marginal likelihood: EM and SGD, and where they start."""
