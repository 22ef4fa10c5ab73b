"""A bootstrap particle filter, for steps that are too wide or not linear.

A cell's smoothed marginal is read from the particles' own ancestors `_HORIZON` steps later, so it
is given that many later steps, and not all.
"""

from collections.abc import Sequence

import numpy as np
from scipy.linalg import solve_triangular
from scipy.special import softmax

from engine.arrays import Floats, Ints
from engine.cost import Cost, afford, checkpoint
from engine.cpd.base import CPD
from engine.data import Batch, Layout
from engine.inference.distributions import NormalMixture
from engine.inference.rates import densities_cost
from engine.network import Network
from engine.series.inference.marginals import Belief, Given, Inferred, Marginals, Resumed
from engine.series.inference.program import Outline
from engine.series.inference.sweep import FEWER_STEPS, MOST_COMPONENTS
from engine.series.windows import (
    as_floats,
    blanked,
    is_initial,
    is_scored,
    lagged,
    positions_of,
    window_of,
)
from engine.variables import Variable, configurations

_HORIZON = 50
_LEAST_LOG = -700.0


class ParticleFilter:
    """Approximates the marginals and the likelihood of `steps` with `count` particles."""

    def __init__(self, network: Network, steps: Batch, count: int, seed: int) -> None:
        self._network, self._steps, self._count = network, steps, count
        self._outline, self._rng = Outline(network), np.random.default_rng(seed)
        self._positions, nodes = positions_of(steps), network.nodes
        self._layout = Layout(window_of(nodes.values()))
        self._values = {name: as_floats(steps, name) for name in nodes}
        self._scored = {name: is_scored(node, steps) for name, node in nodes.items()}
        self._initial = {name: is_initial(node, steps) for name, node in nodes.items()}
        self._drawn: dict[tuple[int, str], Floats] = {}
        self._logs = np.zeros(count)

    def _cpd(self, name: str, t: int) -> CPD:
        return (self._network.initials if self._initial[name][t] else self._network.cpds)[name]

    def _busy(self) -> np.ndarray:
        """(T,): the steps with a hidden cell in their window."""
        window = lagged(self._steps, self._outline.window)
        busy = np.zeros(window.rows, np.bool_)
        for cell in window.variables:
            busy |= window.missing(cell.name) & (self._positions >= cell.lag)
        return busy

    def _observed_logs(self, steps: np.ndarray) -> Floats:
        logs, window = np.zeros(len(steps)), lagged(self._steps, self._layout.variables)
        for cpd in self._network.every_cpd:
            initial = cpd is self._network.initials.get(cpd.name)
            if (own := steps & self._scored[cpd.name] & (self._initial[cpd.name] == initial)).any():
                logs[own] += cpd.log_density(window.take(own))
        return logs

    def run(
        self, resumed: Sequence[Resumed], given: Given, targets: Sequence[str], reason: str
    ) -> Inferred:
        steps, variables = self._steps, self._steps.layout.by_name
        live = np.ones(steps.rows, np.bool_)
        for start, first, _ in resumed:
            live[start:first] = False
        busy = live & (self._busy() | (given == "past" and bool(targets)))
        self._afford(int(busy.sum()), targets)
        logs, beliefs = self._observed_logs(live & ~busy), {own.first: own for own in resumed}
        calendar = {name for name, node in self._network.nodes.items() if node.options.calendar}
        shown = blanked(steps, variables.keys() - calendar) if given == "past" else steps
        self._found = Marginals(
            shown,
            {
                n: np.zeros((steps.rows, variables[n].size))
                for n in targets
                if variables[n].discrete
            },
            {
                n: np.zeros((steps.rows, MOST_COMPONENTS, 3))
                for n in targets
                if not variables[n].discrete
            },
            in_scores=False,
        )
        ends, least = {}, float(self._count)
        is_last = np.append(self._positions[1:] == 0, True)
        for t in np.flatnonzero(busy).tolist():
            checkpoint()
            if not self._positions[t] or not busy[t - 1]:
                self._drawn, self._logs = {}, np.zeros(self._count)
            if t in beliefs and self._positions[t]:
                self._resume(beliefs[t])
            if given == "past":
                self._note(t, self._advanced(t, blank=True)[0])
            cells, more = self._advanced(t, blank=False)
            logs[t] = self._weigh(more)
            self._drawn |= {(t, name): own for name, own in cells.items()}
            if given == "so far":
                self._note(t, cells)
            closing = is_last[t] or not busy[t + 1]
            horizon = max(self._outline.past, _HORIZON * (given == "all"))
            if is_last[t]:
                ends[t] = self._belief(t)
            for at, name in [key for key in self._drawn if closing or key[0] <= t - horizon]:
                own = self._drawn.pop((at, name))
                if given == "all" and live[at]:
                    self._note(at, {name: own})
            least = min(least, effective := 1 / (softmax(self._logs) ** 2).sum())
            if effective < self._count / 2:
                kept = self._resampled()
                self._drawn = {key: own[kept] for key, own in self._drawn.items()}
                self._logs = np.zeros(self._count)
        ends |= {t: Belief(np.zeros(1)) for t in np.flatnonzero(is_last & live & ~busy).tolist()}
        return Inferred(logs, self._found, ends, "particle_filter", reason, least)

    def _afford(self, steps: int, targets: Sequence[str]) -> None:
        cpds, cells = list(self._network.cpds.values()), len(self._layout.variables)
        each = 3 * densities_cost(cpds, self._count).seconds + cells * (1e-4 + 2e-7 * self._count)
        kept = 16 * self._count * (cells + len(cpds) * (_HORIZON + self._outline.past))
        found = sum(self._steps.layout.by_name[n].size or 3 * MOST_COMPONENTS for n in targets)
        memory = kept + 8 * self._steps.rows * (found + 2 * len(self._outline.window))
        afford(
            Cost(steps * (each + 5e-4 * len(targets)), memory), f"Lower `samples`. {FEWER_STEPS}"
        )

    def _advanced(self, t: int, blank: bool) -> tuple[dict[str, Floats], Floats]:
        """The step's hidden cells, drawn from their parents, and the log density of its others."""
        window, cells, logs = self._layout.blank(self._count), {}, np.zeros(self._count)
        for cell in (own for own in self._layout.variables if 0 < own.lag <= self._positions[t]):
            at = t - cell.lag
            window.column(cell.name)[:] = self._drawn.get(
                (at, cell.node), self._values[cell.node][at]
            )
        for name in self._outline.names:
            value, cpd, scored = self._values[name][t], self._cpd(name, t), self._scored[name][t]
            with np.errstate(over="ignore", invalid="ignore"):
                if np.isnan(value) or (blank and scored):
                    window.column(name)[:] = cells[name] = cpd.sample(window, self._rng)
                else:
                    window.column(name)[:] = value
                    logs += cpd.log_density(window) if scored else 0.0
        return cells, np.nan_to_num(logs, nan=-np.inf, neginf=-np.inf)

    def _weigh(self, more: Floats) -> float:
        before, after = np.logaddexp.reduce(self._logs), np.logaddexp.reduce(self._logs + more)
        self._logs = self._logs + (more if after > -np.inf else np.maximum(more, _LEAST_LOG))
        self._logs -= self._logs.max()
        return float(after - before)

    def _resampled(self) -> Ints:
        """Systematic, which adds the least noise."""
        points = (np.arange(self._count) + self._rng.random()) / self._count
        return np.searchsorted(softmax(self._logs).cumsum(), points).clip(0, self._count - 1)

    def _note(self, t: int, cells: dict[str, Floats]) -> None:
        weights, found = softmax(self._logs), self._found
        for name, own in cells.items():
            if name in found.labels:
                size = found.labels[name].shape[1]
                found.labels[name][t] = np.bincount(own.astype(np.int64), weights, size)
            elif name in found.numbers:
                order = np.argsort(own, kind="stable")
                atoms = NormalMixture(
                    weights[order, None], own[order, None], np.zeros((len(own), 1))
                )
                few = atoms.merged(MOST_COMPONENTS)
                found.numbers[name][t] = np.hstack([few.weights, few.means, few.sds**2])

    def _belief(self, t: int) -> Belief:
        hidden = self._outline.hidden_before(self._steps, t + 1, self._positions[t] + 1)
        if not hidden:
            return Belief(np.zeros(1))
        kept = self._resampled()
        return Belief(
            particles=np.array([self._drawn[t + 1 - c.lag, c.node][kept] for c in hidden], float)
        )

    def _resume(self, resumed: Resumed) -> None:
        start, first, (exact, particles) = resumed
        hidden = self._outline.hidden_before(self._steps, first, first - start)
        if particles is None:
            assert exact is not None
            particles = self._draws_from(exact, hidden)
        kept = np.arange(self._count) * particles.shape[1] // self._count
        if particles.shape[1] != self._count:
            kept = self._rng.integers(particles.shape[1], size=self._count)
        self._drawn = {
            (first - c.lag, c.node): own[kept] for c, own in zip(hidden, particles, strict=True)
        }

    def _draws_from(self, belief: Floats, hidden: list[Variable]) -> Floats:
        labels, numbers = Layout(hidden).discrete, Layout(hidden).continuous
        entries, size = configurations(labels), len(numbers)
        chosen = self._rng.choice(entries, self._count, p=softmax(belief[:entries]))
        found = np.empty((len(hidden), self._count))
        if labels:
            found[: len(labels)] = np.unravel_index(chosen, [own.size for own in labels])
        for entry in np.unique(chosen) if size else ():
            root = belief[entries:].reshape(entries, size, size + 1)[entry]
            noise = self._rng.normal(size=(size, int((chosen == entry).sum())))
            found[len(labels) :, chosen == entry] = solve_triangular(
                root[:, :-1], root[:, -1:] + noise
            )
        for own, number in zip(found[len(labels) :], numbers, strict=True):
            own[:] = number.transform.value(own) if number.transform else own
        return found
