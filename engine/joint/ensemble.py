"""Several members over one blueprint, and their average as a network with one hidden class."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple

import numpy as np

from engine.arrays import Floats
from engine.cpd.base import Node
from engine.cpd.gaussian import Gaussian
from engine.cpd.options import NodeOptions
from engine.cpd.score_gaussian import Regressors, ScoreGaussian
from engine.cpd.table import Table
from engine.joint.blueprint import Blueprint, RowsAsScores
from engine.joint.clusters import clusters
from engine.joint.member import (
    CompletedRows,
    Mixture,
    MixtureParameters,
    MixtureStatistics,
    Smoothing,
    with_links_completed,
)
from engine.learn.class_count import classes
from engine.learn.transforming import unused_name
from engine.network import Network

HIDDEN_CLASS = "hidden class"

_SETTLED = 3e-3
"""Nats for a row. Steps that gain less make a member more like the others, and no better."""
_MOST_STEPS, _MOST_STEPS_WITH_GAPS = 20, 30
_MOST_GAIN = 3.0


class Member(NamedTuple):
    """One fitted mixture of an ensemble."""

    mixture: Mixture
    parameters: MixtureParameters
    statistics: MixtureStatistics

    def smoothed(self, smoothing: Smoothing) -> "Member":
        return self._replace(parameters=self.mixture.maximise(self.statistics, smoothing))


@dataclass(eq=False)
class Trainer:
    """Fits members to some rows."""

    blueprint: Blueprint
    rows: RowsAsScores
    seed: int
    most_bytes: int
    _mixtures: dict[int, Mixture] = field(default_factory=dict)

    @cached_property
    def _listed(self) -> list[CompletedRows]:
        return with_links_completed(self.blueprint, self.rows)

    @cached_property
    def _steps(self) -> int:
        gaps = np.isnan(self.rows.scores).mean() if self.rows.scores.size else 0.0
        return _MOST_STEPS_WITH_GAPS if gaps > 0.05 else _MOST_STEPS

    def mixture(self, count: int) -> Mixture:
        if count not in self._mixtures:
            self._mixtures[count] = Mixture(self.blueprint, count, self.most_bytes)
        return self._mixtures[count]

    @cached_property
    def single(self) -> Member:
        """One class. The others start from it, since it knows what missing numbers would be."""
        mixture = self.mixture(1)
        complete = not (self.rows.labels.incomplete or np.isnan(self.rows.scores).any())
        return self.climbed(mixture, mixture.flat(), Smoothing(), 1 if complete else 100)

    def for_outliers(self) -> list[Member]:
        """Rare classes in which one core number, or every number, is wrong and tells nothing.

        Without them a mistyped cell would be taken at its word, and carried into all the others.
        """
        mixture, _, statistics = self.single
        numbers = range(len(self.blueprint.numbers))
        wrong = [[at] for at in numbers[: self.blueprint.core]] + [list(numbers)]
        return [
            Member(
                mixture, mixture.maximise(mixture.without(statistics, own), Smoothing()), statistics
            )
            for own in wrong
            if self.blueprint.core and len(numbers) > 1
        ]

    def fitted(self, count: int, number: int, smoothing: Smoothing) -> Member:
        """number: members of one size differ by it."""
        if count == 1:
            return self.single.smoothed(smoothing)
        mixture, rng = self.mixture(count), np.random.default_rng([self.seed, count, number])
        start = clusters(self.blueprint, self.rows, count, rng)
        statistics = mixture.expect(self.single.parameters.repeated(count), self._listed, start)
        return self.climbed(
            mixture, mixture.maximise(statistics, smoothing), smoothing, self._steps
        )

    def climbed(
        self, mixture: Mixture, parameters: MixtureParameters, smoothing: Smoothing, steps: int
    ) -> Member:
        reached = -np.inf
        for _ in range(steps):
            statistics = mixture.expect(parameters, self._listed)
            parameters = mixture.maximise(statistics, smoothing)
            if statistics.log_likelihood - reached < _SETTLED * self.rows.labels.total_weight:
                break
            reached = statistics.log_likelihood
        return Member(mixture, parameters, statistics)


def log_likelihoods(members: Sequence[Member], rows: RowsAsScores, wanted: int) -> Floats:
    """(N,): those that the average of `wanted` such members should give, in the data's own units.

    What averaging M members gains grows about as 1 − 1 / M, so two tell of any number.
    """
    pieces = with_links_completed(members[0].mixture.blueprint, rows)
    logs = np.array(
        [member.mixture.log_likelihoods(member.parameters, pieces) for member in members]
    )
    together = np.logaddexp.reduce(logs) - np.log(len(members))
    # A row that one member all but rules out would otherwise promise a gain without bound.
    gains = np.minimum(together - logs.mean(0), _MOST_GAIN)
    more = (1 - 1 / wanted) / (1 - 1 / len(members)) - 1 if len(members) > 1 else 0.0
    return together + more * gains + rows.logs


class Ensemble(NamedTuple):
    """Fitted mixtures, whose average is the joint model.

    outliers: as from `Trainer.for_outliers`. rare: their probability in all.
    """

    members: Sequence[Member]
    outliers: Sequence[Member] = ()
    rare: float = 0.0


def network_of(ensemble: Ensemble, columns: Sequence[str], without: str = "") -> Network:
    """All the classes side by side, the largest first. without: the guide, if it is left out."""
    members, outliers, rare = ensemble
    blueprint, each = (
        members[0].mixture.blueprint,
        [own.parameters for own in (*members, *outliers)],
    )
    shares = np.concatenate([own.parameters.shares / len(members) for own in members])
    shares = np.append(shares, np.full(len(outliers), rare / max(len(outliers), 1)))
    order = np.argsort(-shares.round(12), kind="stable")
    hidden = classes(unused_name(HIDDEN_CLASS, columns), len(order))
    root = Table(hidden, (), shares[None, order] / shares[order].sum())
    nodes = {
        hidden.name: Node(hidden, (), root.family, root, NodeOptions(latent=True, auxiliary=True))
    }
    tables = np.hstack([own.tables for own in each])[:, order]
    for table in members[0].mixture.labels.cpds(hidden, tables):
        options = NodeOptions(auxiliary=True) if table.variable.mass_of else NodeOptions()
        nodes[table.name] = Node(table.variable, table.parents, table.family, table, options)
    for at, own in enumerate(blueprint.regressors):
        rows = np.concatenate([member.regressions[at] for member in each])[order]
        plain = (own := Regressors(own.variable, (hidden, *own.parents), own.additive)).plain
        base = Gaussian(plain.variable, plain.parents, rows[:, 0], rows[:, 1:-1], rows[:, -1])
        cpd = ScoreGaussian(own.variable, own.parents, own.additive, base)
        shifting = [label.name for label in own.additive if not label.mass_of]
        options = NodeOptions(additive_labels=shifting) if shifting else NodeOptions()
        nodes[own.name] = Node(own.variable, own.parents, cpd.family, cpd, options)
    names = [*columns, *(name for name in nodes if name not in columns)]
    kept = (nodes[name] for name in names)
    return Network.unchecked(n for n in kept if (n.variable.mass_of or n.name) != without)
