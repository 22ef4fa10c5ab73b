"""The likelihood of rows from experiments: p(the other cells | do(the cells that were set)).

Rows of one regime are scored in the network in which the set nodes have lost their parents. Each
gets a stand-in CPD, whose share is taken off again. It matters only where the set value is itself
missing, and is then the distribution of the regime's other settings.
"""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace

import numpy as np

from engine.arrays import Floats, Ints
from engine.cpd.base import CPD, Node
from engine.cpd.gaussian import Gaussian
from engine.cpd.score_gaussian import ScoreGaussian
from engine.cpd.table import Table
from engine.data import Batch
from engine.errors import Notice, counted
from engine.inference.exact import planning
from engine.inference.exact.planning import Group, Planner, Statistics
from engine.learn.task import Families
from engine.network import Network
from engine.variables import Variable


@dataclass(frozen=True, eq=False)
class Regime:
    """The rows of a batch in which the same nodes were set, at the positions `rows`.

    offsets: (N,), the stand-ins' share of each row's log-likelihood.
    """

    batch: Batch
    rows: Ints
    stand_ins: Mapping[str, CPD]
    offsets: Floats | float = 0.0

    def mutilated(self, network: Network) -> Network:
        if not self.stand_ins:
            return network
        return Network.unchecked(
            Node.of(self.stand_ins[name]) if name in self.stand_ins else node
            for name, node in network.nodes.items()
        )

    @property
    def unknown_settings(self) -> int:
        """The rows that do not say to what a node was set."""
        return int((~self.batch.observed(self.stand_ins)).sum())

    def informed(self, families: Families) -> Families:
        """Those that learn from these rows."""
        return {name: f for name, f in families.items() if name not in self.stand_ins}

    def for_all(self, families: Families, statistics: Statistics) -> Statistics:
        """`statistics` of the informed families, and those of no rows for the others."""
        if not self.stand_ins:
            return statistics
        none = self.batch.layout.blank(0)
        return statistics | {
            n: families[n].summarise(none) for n in self.stand_ins if n in families
        }

    def expectations(
        self, network: Network, groups: list[Group], families: Families
    ) -> tuple[Floats, Statistics]:
        """As `planning.expectations`. groups: planned for the mutilated network."""
        logs, statistics = planning.expectations(
            self.mutilated(network), self.batch, groups, self.informed(families)
        )
        return logs - self.offsets, self.for_all(families, statistics)


def by_regime(batch: Batch) -> Iterator[Regime]:
    if batch.regimes is None:
        yield Regime(batch, np.arange(batch.rows), {})
        return
    for targets, rows in batch.regimes:
        own = replace(batch.take(rows), regimes=None).with_companions()
        names = sorted(v.name for v in batch.variables if (v.mass_of or v.name) in targets)
        stand_ins = {name: _stand_in(name, own, batch) for name in names}
        offsets = np.zeros(own.rows)
        for name, cpd in stand_ins.items():
            observed = ~own.missing(name)
            offsets[observed] += cpd.log_density(own.take(observed))
        yield Regime(own, rows, stand_ins, offsets)


def _stand_in(name: str, own: Batch, everything: Batch) -> CPD:
    variable = own.layout.by_name[name]
    cells, weights = _observed(own, name)
    if variable.discrete:
        counts = np.bincount(cells.astype(np.int64), weights, variable.size) + 1 / variable.size
        return Table(variable, (), (counts / counts.sum())[None])
    mean, sd = _mean_and_sd(*_observed(everything, name))
    sd = sd or 1.0
    if len(cells):
        mean, own_sd = _mean_and_sd(cells, weights)
        sd = max(own_sd, 1e-3 * sd)
    parameters = np.array([mean]), np.empty((1, 0)), np.array([sd])
    if variable.transform:
        return ScoreGaussian(variable, (), (), Gaussian(Variable(name), (), *parameters))
    return Gaussian(variable, (), *parameters)


def _observed(batch: Batch, name: str) -> tuple[Floats, Floats]:
    """Codes or scores, and their weights."""
    rows = ~batch.missing(name) & (batch.row_weights > 0)
    cells, weights = batch.column(name)[rows].astype(np.float64), batch.row_weights[rows]
    if not (transform := batch.layout.by_name[name].transform):
        return cells, weights
    scores = transform.score(cells)[0]
    return scores[np.isfinite(scores)], weights[np.isfinite(scores)]


def _mean_and_sd(cells: Floats, weights: Floats) -> tuple[float, float]:
    if not len(cells):
        return 0.0, 1.0
    if not np.ptp(cells):  # Their mean would be off by a rounding, which is no spread.
        return float(cells[0]), 0.0
    shares = weights / weights.sum()
    mean = float(shares @ cells)
    return mean, float(np.sqrt(shares @ (cells - mean) ** 2))


def unknown_settings(rows: int) -> Iterator[Notice]:
    if rows:
        message = (
            f"{counted(rows, 'row')} from experiments had no value for a node that was set. It was "
            "taken to be like that experiment's other settings among the rows scored with it."
        )
        yield Notice("settings_unknown", message, option="interventions")


class Planners:
    """A planner for each regime of one graph, whatever its parameters.

    observed: that of rows in which nothing was set, if there is one already.
    """

    def __init__(self, network: Network, most_bytes: int, observed: Planner | None = None) -> None:
        self._network, self._most_bytes = network, most_bytes
        self._planners: dict[tuple[str, ...], Planner] = {(): observed} if observed else {}

    def __getitem__(self, regime: Regime) -> Planner:
        if (key := tuple(regime.stand_ins)) not in self._planners:
            self._planners[key] = Planner(regime.mutilated(self._network), self._most_bytes)
        return self._planners[key]
