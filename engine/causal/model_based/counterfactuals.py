"""What would have been, in one case, had some nodes been set.

A number is its mean at its parents plus noise, on the scale of its transform, and the case keeps
its noise. A label's table does not say how one case would answer to other parents, so where a
label was seen, there are only bounds.
"""

from collections.abc import Collection, Sequence
from functools import cached_property
from typing import NamedTuple

import numpy as np

from engine.arrays import Floats
from engine.causal.identification.diagram import Diagram
from engine.causal.model_based.means import population
from engine.cpd.base import CPD
from engine.cpd.regression.scores import own_scores
from engine.data import Batch
from engine.inference.answers import Method, infer, without
from engine.inference.exact.planning import Planner
from engine.inference.intervention import intervened
from engine.network import Network


class Counterfactual(NamedTuple):
    """One node's counterfactual distribution, or bounds on it.

    figures: a label's probabilities, or a mean and an sd. Or else bounds, (states, 2).
    """

    figures: Floats | None = None
    bounds: Floats | None = None


class Case:
    """Answers counterfactual questions about one observed case.

    row: what was seen. settings: what is set instead. exact: no answer so far was sampled.
    """

    def __init__(
        self, network: Network, planner: Planner, row: Batch, settings: Batch, how: Method
    ) -> None:
        self._network, self._planner, self._how, self.exact = network, planner, how, True
        self._row, self._settings = row.with_companions(), settings.with_companions()
        self._set = network.nodes.keys() - self._settings.absent
        self._seen = network.nodes.keys() - self._row.absent
        self._graph = Diagram(network.parents).cut(into=self._set)
        self._affected = self._graph.descendants(self._set) - self._set

    def would(self, name: str) -> Counterfactual:
        on_the_way = self._graph.ancestors([name]) & self._affected
        cpds, label = self._network.cpds, self._network.layout.by_name[name].discrete
        if name in self._set:
            return Counterfactual(self._posteriors(self._world, self._settings, name)[1][:, 0])
        as_it_was = all(self._row.column(n)[0] == self._settings.column(n)[0] for n in self._set)
        if not on_the_way or as_it_was:
            return Counterfactual(
                self._posteriors((self._network, self._planner), self._row, name)[1][:, 0]
            )
        seen = self._seen & self._affected
        if not label and (found := self._of_normals(name)) is not None:
            return Counterfactual(found)
        if not seen:
            return self._of_unseen(name)
        numbers = on_the_way - {name} if label else on_the_way
        of_labels = all(cpds[own].variable.discrete for own in seen)
        if all(_keeps_its_noise(cpds[own]) for own in numbers) and not (label and of_labels):
            return self._by_abduction(name, on_the_way)
        if label and of_labels:
            return self._between_worlds(name)
        size = cpds[name].variable.size
        return Counterfactual(bounds=np.tile([0.0, 1.0], (size, 1)) if label else None)

    @cached_property
    def _world(self) -> tuple[Network, Planner]:
        return (own := intervened(self._network, self._settings)), Planner(
            own, self._planner.most_bytes
        )

    def _posteriors(
        self, world: tuple[Network, Planner], rows: Batch, name: str
    ) -> tuple[Floats, Floats]:
        found = infer(*world, rows, [name], method=self._how)
        self.exact &= not found.sampled
        return np.exp(found.log_evidence), np.nan_to_num(found.posteriors[name])

    def _cases(self, names: Collection[str], row: Batch | None = None) -> tuple[Batch, Floats]:
        rows, shares, exact = population(
            self._network, self._planner, row or self._row, [*names], self._how
        )
        self.exact &= exact
        return rows.with_companions(), shares

    def _as_set(self, rows: Batch, settings: Batch | None = None) -> Batch:
        """With only the cells that setting leaves as they are."""
        rows = without(rows, [*self._affected])
        for name in self._set:
            rows.column(name)[:] = (settings or self._settings).column(name)[0]
        return rows.take(slice(None))

    def _background(self, names: Collection[str]) -> set[str]:
        """What the worlds share, and decides both the set nodes and those that lead to `names`.

        Latent nodes are left out, since their states are the fit's and not the case's.
        """
        nodes, changed = self._network.nodes, self._graph.ancestors(names) & self._affected
        causes = {own for name in changed | self._set for own in self._network.parents[name]}
        return {n for n in causes - self._affected - self._set if not nodes[n].options.latent}

    def _of_unseen(self, name: str) -> Counterfactual:
        """Nothing that would change was seen, so it is an intervention on cases like this one."""
        rows, shares = self._cases(self._background([name]))
        found = self._posteriors(self._world, self._as_set(rows), name)[1]
        if self._network.layout.by_name[name].discrete:
            return Counterfactual(found @ shares)
        return Counterfactual(_moments(found[0], shares, found[1]))

    def _of_normals(self, name: str) -> Floats | None:
        """Where all is linear, both worlds are linear in the same noise, and so jointly normal."""
        network = self._network
        above = Diagram(network.parents).ancestors([name, *self._seen])
        numbers = [
            n for n in network.order if n in above and not network.layout.by_name[n].discrete
        ]
        forms = [network.cpds[own].linear_gaussian for own in numbers]
        labels = {p.name for own in numbers for p in network.cpds[own].discrete_parents}
        others = (network.cpds[own] for own in above - {*numbers})
        if (
            not all(forms)
            or len(numbers) > 1000
            or labels - self._seen
            or labels & self._affected
            or any({p.name for p in cpd.continuous_parents} - self._seen for cpd in others)
        ):
            return None
        was = self._linear(numbers, self._row, ())
        would = self._linear(numbers, self._as_set(self._row), self._set)[numbers.index(name)]
        seen = [at for at, own in enumerate(numbers) if own in self._seen]
        gaps = np.array([self._row.column(numbers[at])[0] for at in seen]) - was[seen, 0]
        # Rows of unit length keep columns of any unit equally precise.
        lengths = np.linalg.norm(was[seen, 1:], axis=1)
        shown, triangle = np.linalg.qr((was[seen, 1:] / lengths[:, None]).T)
        noise = shown @ np.linalg.solve(triangle.T, gaps / lengths)
        left = would[1:] - shown @ (shown.T @ would[1:])
        sd = np.linalg.norm(left)
        return np.array(
            [would[0] + would[1:] @ noise, sd * (sd > 1e-12 * np.linalg.norm(would[1:]))]
        )

    def _linear(self, numbers: Sequence[str], row: Batch, is_set: Collection[str]) -> Floats:
        """(numbers, 1 + numbers): each one's constant, and its slope on each standard noise."""
        found, place = (
            np.zeros((len(numbers), 1 + len(numbers))),
            {n: at for at, n in enumerate(numbers)},
        )
        for at, name in enumerate(numbers):
            cpd = self._network.cpds[name]
            if name in is_set:
                found[at, 0] = row.column(name)[0]
                continue
            assert cpd.linear_gaussian is not None
            sizes, states = (
                [own.size for own in cpd.discrete_parents],
                [row.column(own.name)[0] for own in cpd.discrete_parents],
            )
            intercept, *slopes, sd = cpd.linear_gaussian.parameters.reshape(*sizes, -1)[(*states,)]
            found[at] = (
                np.array(slopes) @ found[[place[own.name] for own in cpd.continuous_parents]]
            )
            found[at, 0] += intercept
            found[at, 1 + at] = sd
        return found

    def _by_abduction(self, name: str, on_the_way: Collection[str]) -> Counterfactual:
        cpds = self._network.cpds
        was, shares = self._cases({own for each in on_the_way for own in cpds[each].member_names})
        would = self._as_set(was)
        for cpd in (cpds[own] for own in self._network.order if own in on_the_way):
            if not cpd.variable.discrete:
                mean, sd = cpd.normal_scores(was)
                would.column(cpd.name)[:] = cpd.value_at(
                    would, (own_scores(cpd, was)[0] - mean) / sd
                )
        if not (cpd := cpds[name]).variable.discrete:
            return Counterfactual(_moments(would.column(name), shares, np.zeros(1)))
        before, after = (np.exp(cpd.log_probabilities(own)) for own in (was, would))
        own = before[np.arange(was.rows), was.column(name)]
        bounds = _frechet(after.T, own)
        same = np.all(
            [np.isclose(was.column(n), would.column(n), 1e-12, 0) for n in cpd.parent_names], 0
        )
        bounds[:, same] = (np.arange(cpd.variable.size)[:, None] == was.column(name)[same])[
            ..., None
        ]
        return Counterfactual(bounds=np.einsum("snb,n->sb", bounds, shares))

    def _between_worlds(self, name: str) -> Counterfactual:
        """Given the background, what was seen and what would be are two events of known chances."""
        seen = self._seen & self._affected
        rows, shares = self._cases(self._background([name, *seen]) | self._set)
        real = self._network, self._planner
        logs = [infer(*real, own, method=self._how) for own in (rows, without(rows, [*seen]))]
        self.exact &= not any(own.sampled for own in logs)
        after = self._posteriors(self._world, self._as_set(rows), name)[1]
        bounds = _frechet(after, np.exp(logs[0].log_evidence - logs[1].log_evidence))
        same = np.all([rows.column(n) == self._settings.column(n)[0] for n in self._set], 0)
        bounds[:, same] = self._posteriors(real, rows.take(same), name)[1][..., None]
        return Counterfactual(bounds=np.einsum("snb,n->sb", bounds, shares))

    def causation(self, cause: str, outcome: str, present: int, occurs: int) -> dict[str, Floats]:
        """Bounds for labels of two states, among cases with this background (Tian and Pearl, 2000).

        present, occurs: the states in which the cause is there and the outcome happens.
        """
        row = without(self._row, [*self._affected, cause])
        rows, shares = self._cases(self._background([outcome]), row)
        takes, responds = (
            self._posteriors((self._network, self._planner), rows, cause)[1][present],
            [],
        )
        for state in (1 - present, present):
            (setting := row.layout.blank(1)).column(cause)[:] = state
            world = intervened(self._network, setting)
            planned = world, Planner(world, self._planner.most_bytes)
            responds.append(
                self._posteriors(planned, self._as_set(rows, setting), outcome)[1][occurs]
            )
        lacking, having = responds
        both = np.array([np.maximum(having - lacking, 0), np.minimum(having, 1 - lacking)])
        with np.errstate(invalid="ignore"):
            return {
                "necessity": both @ (shares * takes) / (shares * takes @ having),
                "sufficiency": both
                @ (shares * (1 - takes))
                / (shares * (1 - takes) @ (1 - lacking)),
                "necessity_and_sufficiency": both @ shares,
            }


def _keeps_its_noise(cpd: CPD) -> bool:
    return not cpd.variable.discrete and cpd.has_normal_scores and not cpd.variable.masses


def _frechet(after: Floats, seen: Floats) -> Floats:
    """(states, N, 2): bounds on the chances `after`, given an event of chance `seen`."""
    seen = seen.clip(1e-300, 1.0)
    return np.stack([(after + seen - 1) / seen, after / seen], -1).clip(0, 1)


def _moments(means: Floats, shares: Floats, sds: Floats) -> Floats:
    mean = means[0] + shares @ (means - means[0])
    return np.array([mean, np.sqrt(shares @ ((means - mean) ** 2 + sds**2))])
