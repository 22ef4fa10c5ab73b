"""What a row would say without one of its cells: explanations and surprising cells."""

from collections.abc import Iterable, Iterator
from typing import NamedTuple

import numpy as np

from engine.arrays import Flags, Floats, Ints
from engine.data import Batch, Layout
from engine.inference.answers import Method, infer, without
from engine.inference.exact.plan import Beliefs
from engine.inference.exact.planning import Planner
from engine.network import Network

_CELLS_AT_ONCE = 2**22


class Surprise(NamedTuple):
    """Of one column, over the `rows` in which it is observed.

    nats: ln p(the expected value) − ln p(its own), given the row's other cells. For a number
        that is z² / 2. Infinite if the value is impossible, NaN if the other cells are.
    expected: the most probable state, or the mean. posterior: as in `Beliefs`.
    """

    name: str
    rows: Ints
    nats: Floats
    expected: Floats
    posterior: Floats


class LeavingOut:
    """sampled: some figure so far was not exact."""

    def __init__(self, network: Network, planner: Planner, method: Method) -> None:
        self._network, self._planner, self._method = network, planner, method
        self.sampled = False

    def surprises(self, batch: Batch, logs: Floats, names: Iterable[str]) -> Iterator[Surprise]:
        """logs: each row's log-likelihood."""
        for name in (name for name in names if name not in batch.absent):
            rows = np.flatnonzero(~batch.missing(name))
            found = self._without(batch, logs, name, with_posterior=True)
            posterior, values = found.posteriors[name][:, rows], batch.column(name)[rows]
            with np.errstate(divide="ignore", invalid="ignore"):
                if batch.layout.by_name[name].discrete:
                    expected, own = posterior.argmax(0), posterior[values, np.arange(len(rows))]
                    nats = np.log(posterior.max(0)) - np.log(own)
                else:
                    expected, nats = posterior[0], ((values - posterior[0]) / posterior[1]) ** 2 / 2
            nats[found.log_evidence[rows] == -np.inf] = np.nan
            yield Surprise(name, rows, nats, expected, posterior)

    def contributions(self, batch: Batch, target: str, labels: Ints) -> dict[str, Floats]:
        """By column, (N,): the log-odds of each row's label, less what they are without that cell.

        NaN where the cell is missing; not finite where it leaves no doubt.
        """
        size = batch.layout.by_name[target].size
        names = [name for name in self._network.nodes if name not in batch.absent]
        found = {name: np.full(batch.rows, np.nan) for name in names}
        at_once = max(_CELLS_AT_ONCE // (size * len(self._network.nodes)), 1)
        for start in range(0, batch.rows, at_once):
            rows = np.arange(start, min(start + at_once, batch.rows))
            # In logarithms of the joint, thousands of columns cannot round the odds to certainty.
            each = batch.take(np.tile(rows, size))
            each.column(target)[:] = np.arange(size).repeat(len(rows))
            logs = self._inferred(each, []).log_evidence
            whole = _log_odds(logs, labels[rows])
            for name in names:
                left = self._without(each, logs, name, with_posterior=False).log_evidence
                with np.errstate(invalid="ignore"):
                    change = whole - _log_odds(left, labels[rows])
                # Certain with the cell and without it: the others decide.
                found[name][rows] = np.where(np.isnan(change), 0.0, change)
        return {name: np.where(batch.missing(name), np.nan, own) for name, own in found.items()}

    def _inferred(self, batch: Batch, targets: list[str]) -> Beliefs:
        answers = infer(self._network, self._planner, batch, targets, None, self._method)
        self.sampled |= bool(answers.sampled)
        return answers

    def _without(self, batch: Batch, logs: Floats, name: str, with_posterior: bool) -> Beliefs:
        """Where the cell's Markov blanket is observed, only the CPDs that hold it are needed."""
        network, variable = self._network, batch.layout.by_name[name]
        found = Beliefs(logs.copy(), {name: np.zeros((variable.size or 2, batch.rows))})
        families = [network.cpds[each] for each in (name, *network.children[name])]
        near = Layout({member: None for cpd in families for member in cpd.members})
        local: Flags = batch.observed(near.by_name) & np.isfinite(logs)
        local &= variable.discrete or (len(families) == 1 and not families[0].density_only)
        if local.any():
            own = batch.select(near).take(local)
            if not variable.discrete:
                conditional, posterior = families[0].log_density(own), families[0].mean_and_sd(own)
                found.posteriors[name][:, local] = posterior
            else:
                seen, by_state = own.column(name).copy(), np.zeros((variable.size, own.rows))
                for state, out in enumerate(by_state):
                    own.column(name)[:] = state
                    for cpd in families:
                        cpd.add_log_density(own, out)
                by_state -= np.logaddexp.reduce(by_state)
                conditional = by_state[seen, np.arange(own.rows)]
                found.posteriors[name][:, local] = np.exp(by_state)
            found.log_evidence[local] -= conditional
        if (rest := ~local & ~batch.missing(name)).any():
            answers = self._inferred(without(batch.take(rest), [name]), [name] * with_posterior)
            found.log_evidence[rest] = answers.log_evidence
            for posterior_of_rest in answers.posteriors.values():
                found.posteriors[name][:, rest] = posterior_of_rest
        return found


def _log_odds(logs: Floats, labels: Ints) -> Floats:
    """logs: ln P(state, evidence), for all the rows under each state in turn."""
    by_state, own = logs.reshape(-1, len(labels)).copy(), (labels, np.arange(len(labels)))
    of_label = by_state[own]
    by_state[own] = -np.inf
    with np.errstate(invalid="ignore"):
        return of_label - np.logaddexp.reduce(by_state)
