"""The E-step of a hidden Markov model: one dense chain over the joint states of its latent labels.

The general pass works out at each step what is hidden. Where that never changes, emissions can be
computed for many steps at once, on threads, and the pass itself is a product of matrices.
"""

import math
from collections.abc import Mapping
from typing import Any, Self

import numpy as np

from engine.arrays import Floats
from engine.cpd.base import CPD
from engine.cpd.regression.moments import Moments
from engine.cpd.regression.scores import scores_of
from engine.data import Batch, Layout
from engine.inference.exact.planning import Statistics
from engine.kernels import counting, gaussian
from engine.kernels.series.chain import forward_backward, scale_emissions
from engine.learn.task import Families, initial_key
from engine.network import Network
from engine.series.learning.families import TiedFamilies
from engine.series.windows import lagged, positions_of, reaches
from engine.threads import ordered_map
from engine.variables import Variable, configurations

_MOST_STATES = 128
_CELLS_AT_ONCE = 2**16


class _Emission:
    """An observed node under the chain. Its configuration is bases[step] + offsets[state]."""

    def __init__(self, cpd: CPD, steps: Batch, applies: np.ndarray, states: Batch) -> None:
        rows = lagged(steps, cpd.members)
        shown, labels = applies & ~rows.missing(cpd.name), [v for v in cpd.members if v.discrete]
        hidden = states.select(Layout(labels))
        self.offsets = counting.locate(hidden.codes.clip(0), hidden.layout.axes(labels)).astype(
            np.int64
        )
        self.bases = np.where(
            shown, counting.locate(rows.codes.clip(0), rows.layout.axes(labels)), -1
        )
        self.values, self.log_jacobian = scores_of(rows, rows.layout.continuous), 0.0
        self.values[-1:, ~shown] = np.nan
        if transform := cpd.variable.transform:
            self.log_jacobian = float(
                transform.score(rows.column(cpd.name))[1][shown] @ rows.row_weights[shown]
            )
        self._slots, self._size = np.arange(len(self.values)), configurations(labels)

    def add_logs(self, cpd: CPD, span: slice, out: Floats) -> None:
        bases = self.bases[span]
        if bases.max() < 0:
            return
        if cpd.table:
            with np.errstate(divide="ignore"):
                logs = np.log(cpd.table.p).ravel()[bases.clip(0) + self.offsets[:, None]]
            out += np.where(bases < 0, 0.0, logs)
        else:
            values, parameters = self.values[:, span].copy(), cpd.score_form.parameters
            gaussian.add_log_densities(
                values, self._slots, bases.clip(0), self.offsets, parameters, out
            )

    def summary(self, span: slice, posteriors: Floats) -> Any:
        """Counts or moments. posteriors: (states, steps)."""
        bases = self.bases[span]
        if not len(self.values):
            cells = bases[bases >= 0] + self.offsets[:, None]
            return np.bincount(cells.ravel(), posteriors[:, bases >= 0].ravel(), self._size)
        found = Moments.none(self._size, len(self.values))
        own = self.values[:, span].copy(), self._slots, bases, self.offsets, posteriors
        gaussian.add_moments(*own, found.n, found.mean, found.scatter)
        return found


class DenseChain:
    """Forward-backward over a full transition matrix, giving the expected statistics."""

    def __init__(self, mechanisms: TiedFamilies, network: Network, hidden: list[Variable]) -> None:
        self._steps, names = mechanisms.steps, {own.name for own in hidden}
        self._states = Layout(hidden).every_row()
        self._pairs = Layout([*(own.lagged(1) for own in hidden), *hidden]).every_row()
        self._moving = sorted(names)
        self._starting = [initial_key(n) if n in network.initials else n for n in self._moving]
        self._emissions = {
            key: _Emission(cpd, self._steps, mechanisms.applies(key), self._states)
            for key, cpd in network.cpds.items()
            if cpd.name not in names and not names.isdisjoint(cpd.parent_names)
        }
        self.keys = {*self._moving, *self._starting, *self._emissions}
        self._room = np.empty((2, self._steps.rows, self._states.rows))
        at_once = max(_CELLS_AT_ONCE // self._states.rows, 1)
        self._spans = [slice(at, at + at_once) for at in range(0, self._steps.rows, at_once)]

    @classmethod
    def of(cls, mechanisms: TiedFamilies, network: Network) -> Self | None:
        """None unless the hidden cells are latent labels that depend on their last step alone."""
        steps, reach = mechanisms.steps, reaches(network.nodes.values())
        names = {n for n in steps.incomplete if reach[n] or network.children[n]}
        hidden = [network.layout.by_name[name] for name in sorted(names)]
        size = configurations(hidden)
        if not hidden or not names <= steps.absent or not all(own.discrete for own in hidden):
            return None
        if size > _MOST_STATES or 16 * size * steps.rows > mechanisms.task.most_bytes:
            return None
        for cpd in network.cpds.values():
            lags = [parent.lag for parent in cpd.parents if parent.node in names]
            if cpd.name in names:
                fits = bool(cpd.table) and len(lags) == len(cpd.parents) and cpd.most_lag <= 1
            else:
                fits = not lags or (not max(lags) and bool(cpd.table or cpd.linear_in_scores))
            if not fits:
                return None
        return cls(mechanisms, network, hidden)

    def __call__(
        self, cpds: Mapping[str, CPD], families: Families
    ) -> tuple[float, Statistics] | None:
        """Of the CPDs in `keys`. None if the probabilities are too unequal to be scaled."""
        steps, size = self._steps, self._states.rows
        (emissions, posteriors), weights = self._room, steps.row_weights

        def emit(span: slice) -> float:
            logs = np.zeros(emissions[span].T.shape)
            for key, own in self._emissions.items():
                own.add_logs(cpds[key], span, logs)
            return scale_emissions(logs, weights[span], emissions[span])

        total = sum(ordered_map(emit, self._spans))
        total += sum(own.log_jacobian for own in self._emissions.values())
        start = np.exp(sum(cpds[key].log_density(self._states) for key in self._starting))
        moves = np.exp(sum(cpds[key].log_density(self._pairs) for key in self._moving))
        pairs, positions = np.zeros((size, size)), positions_of(steps)
        own = emissions, positions, weights, start, moves.reshape(size, size), posteriors, pairs
        log = forward_backward(*own)
        if not math.isfinite(total + log):
            return None
        found = self._of_emissions(cpds, families, posteriors)
        firsts = self._states.weighted(posteriors[positions == 0].sum(0))
        for keys, rows in (
            (self._starting, firsts),
            (self._moving, self._pairs.weighted(pairs.ravel())),
        ):
            for key in (key for key in keys if key in families):
                more = families[key].summarise(rows)
                found[key] = found[key] + more if key in found else more
        return total + log, found

    def _of_emissions(
        self, cpds: Mapping[str, CPD], families: Families, posteriors: Floats
    ) -> Statistics:
        wanted = {key: own for key, own in self._emissions.items() if key in families}

        def summaries(span: slice) -> list[Any]:
            by_state = np.ascontiguousarray(posteriors[span].T)
            return [own.summary(span, by_state) for own in wanted.values()]

        found: Statistics = {}
        for key, *parts in zip(wanted, *ordered_map(summaries, self._spans), strict=True):
            family, total = families[key], sum(parts[1:], parts[0])
            found[key] = (
                family.from_counts(cpds[key], [total])
                if cpds[key].table
                else family.from_moments(cpds[key], total)
            )
        return found
