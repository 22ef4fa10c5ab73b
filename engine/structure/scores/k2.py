"""Cooper and Herskovits's K2 score."""

from engine.structure.scores.tables import TableScore


class K2(TableScore):
    """Log marginal likelihood with one prior count in each cell."""

    prior = 1.0
