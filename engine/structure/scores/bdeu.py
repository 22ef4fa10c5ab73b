"""The Bayesian Dirichlet equivalent uniform score."""

from engine.structure.scores.sample import ScoredRows
from engine.structure.scores.tables import TableScore


class Bdeu(TableScore):
    """Log marginal likelihood with `ess` prior counts spread evenly over each table's cells."""

    spreads_prior = True

    def __init__(self, sample: ScoredRows, ess: float, penalty: float = 1.0) -> None:
        super().__init__(sample, ess, penalty)
        self.prior = float(ess)
