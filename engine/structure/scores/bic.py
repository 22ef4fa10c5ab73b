"""The Bayesian information criterion."""

import math

from engine.arrays import Floats
from engine.structure.scores.tables import TableScore


class Bic(TableScore):
    """Maximised log-likelihood − (parameters / 2) ln N."""

    def penalties(self, child: int, configurations: Floats) -> Floats:
        cost = math.log(max(self.sample.totals[child], 1.0)) / 2
        return configurations * (cost * (self.sample.sizes[child] - 1))
