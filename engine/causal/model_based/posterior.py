"""The posterior of any figure that is computed from a network's parameters."""

from collections.abc import Callable, Collection
from typing import NamedTuple

import numpy as np

from engine.arrays import Floats
from engine.cost import checkpoint
from engine.cpd.base import CPD, Node
from engine.cpd.options import Prior
from engine.cpd.registry import family_of
from engine.network import Network

_WEAK = Prior("bdeu", 1.0)
_NEARBY = 0.05
"""A joint posterior is normal only near its centre, so a figure is differentiated along a draw."""


class ParameterPosterior(NamedTuple):
    """Draws networks from the posterior of their parameters, for a figure's credible interval.

    own: CPDs that are drawn by themselves. joint: together. held: those with no posterior.
    """

    own: dict[str, CPD]
    joint: dict[str, CPD]
    held: list[str]

    @classmethod
    def of(cls, network: Network, names: Collection[str]) -> "ParameterPosterior":
        """A CPD of maximum likelihood gets the posterior of its own counts under a weak prior."""
        found = cls({}, {}, [])
        for name in (name for name in network.order if name in names):
            node, cpd = network.nodes[name], network.cpds[name]
            if cpd.chart and cpd.uncertainty and cpd.uncertainty.joint:
                found.joint[name] = cpd
            elif not node.options.fixed and (own := _with_posterior(node, cpd)):
                found.own[name] = own
            elif not node.options.fixed:
                found.held.append(name)
        return found

    def draws(
        self, network: Network, figure: Callable[[Network], float], count: int, seed: int
    ) -> Floats:
        rng, found = np.random.default_rng(seed), np.empty(count)
        charts = {
            n: (c.chart, c.uncertainty.joint)
            for n, c in self.joint.items()
            if c.chart and c.uncertainty and c.uncertainty.joint
        }
        centres = {name: chart.centre for name, (chart, _) in charts.items()}
        central = network.with_cpds(centres)
        middle = figure(central) if charts else 0.0
        rank = max((share.root.shape[1] for _, share in charts.values()), default=0)
        for at in range(count):
            checkpoint()
            drawn = {name: cpd.draw_parameters(rng) for name, cpd in self.own.items()}
            found[at] = figure(central.with_cpds(drawn)) if drawn else middle
            if charts:
                step = _NEARBY * rng.normal(size=rank)
                moved = {n: c.at((s.root @ step).reshape(c.shape)) for n, (c, s) in charts.items()}
                found[at] += (figure(central.with_cpds(moved)) - middle) / _NEARBY
        return found


def _with_posterior(node: Node, cpd: CPD) -> CPD | None:
    if cpd.has_posterior:
        return cpd
    family = family_of(node)
    if cpd.uncertainty or cpd.statistics is None or not family.takes_prior:
        return None
    found: CPD = family(node.with_cpd(None), _WEAK, None, 0).estimate(cpd.statistics)
    return found if found.has_posterior else None
