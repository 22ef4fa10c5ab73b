"""The E-step: a table's expected statistics and its log-likelihood under a network."""

from typing import NamedTuple

import numpy as np

from engine.data import Batch, Source
from engine.errors import InvalidInput, quoted
from engine.inference import exact
from engine.inference.exact import Group, Planner, Statistics, added
from engine.inference.ordering import NotExact
from engine.inference.plan import Purpose
from engine.learn.likelihood import weighted_sum
from engine.learn.task import Families, Task, estimated, summarised
from engine.network import Network

_KEPT_BYTES = 256 * 2**20


class _Gaps(NamedTuple):
    """A part's incomplete rows, and their plans."""

    batch: Batch
    groups: list[Group]


class Expectation:
    """Complete rows are summarised once. The others are kept if they fit, or else read again."""

    def __init__(self, task: Task, source: Source, network: Network) -> None:
        self._task, self._source = task, source
        self._planner = Planner(network, task.most_bytes)
        self._complete: Statistics | None = None
        self._gaps: dict[int, _Gaps | None] = {}
        self.rows, self.weight = 0, 0.0
        held = 0
        for part, batch in enumerate(source):
            counted = batch.row_weights > 0
            self.rows += int(counted.sum())
            self.weight += batch.total_weight
            if (complete := counted & batch.showing(batch.incomplete)).any():
                own = summarised(task.every_family, batch.take(complete))
                self._complete = added(self._complete, own)
            if (counted & ~complete).any():
                gaps = self._gaps_of(batch)
                held += gaps.batch.codes.nbytes + gaps.batch.values.nbytes + 16 * gaps.batch.rows
                self._gaps[part] = gaps if held <= _KEPT_BYTES else None

    def _gaps_of(self, batch: Batch) -> _Gaps:
        rows = (batch.row_weights > 0) & ~batch.showing(batch.incomplete)
        batch = batch if rows.all() else batch.take(rows)
        groups = self._planner.groups(batch, learning=True)
        for group in groups:
            _require_exact(group.plan)
        return _Gaps(batch, groups)

    def __call__(self, network: Network, families: Families) -> tuple[float, Statistics]:
        total, statistics = 0.0, None
        if (complete := self._complete) is not None:
            statistics = {name: complete[name] for name in families}
            for name, family in self._task.every_family.items():
                total += family.log_likelihood(network.cpds[name], complete[name])
        for part, kept in self._gaps.items():
            batch, groups = kept or self._gaps_of(self._source[part])
            logs, own = exact.expectations(network, batch, groups, families)
            total += weighted_sum(logs, batch.row_weights)
            statistics = added(statistics, own)
        assert statistics is not None
        return total, statistics


def check_exact(task: Task, incomplete: frozenset[str], batch: Batch) -> None:
    """Refuse, before any work, a fit whose E-step cannot be exact.

    incomplete: the variables that some row lacks. Width is tried on `batch`'s emptiest row.
    """
    for node in task.nodes:
        lacking = [p.name for p in node.continuous_parents if p.name in incomplete]
        if lacking and node.variable.discrete:
            raise InvalidInput(
                "no_exact_method",
                f"EM has no exact step for the {node.family} node {quoted(node.name)} in rows "
                f"that lack its continuous parent {quoted(lacking[0])}. Use the method `sgd`.",
            )
    if not batch.incomplete:
        return
    row = ((batch.codes < 0).sum(0) + np.isnan(batch.values).sum(0)).argmax()
    hidden = batch.take(slice(row, row + 1)).absent
    unfitted = {name: f for name, f in task.families.items() if f.node.cpd is None}
    blank = task.network(estimated(unfitted, summarised(unfitted, task.layout.blank(0))))
    _require_exact(Planner(blank, task.most_bytes).plan(Purpose(hidden, hidden, learning=True)))


def _require_exact(plan: object) -> None:
    if isinstance(plan, NotExact):
        raise InvalidInput(plan.code, f"{plan.message} The method `sgd` samples instead.")
