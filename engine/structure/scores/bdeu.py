"""The Bayesian Dirichlet equivalent uniform score."""

from engine.arrays import Floats
from engine.structure.scores.tables import TableScore


class Bdeu(TableScore):
    """Log marginal likelihood with `ess` prior counts spread evenly over each table's cells."""

    def alphas(self, child: int, configurations: Floats) -> Floats:
        return self.ess / (configurations * self.sample.sizes[child])
