"""The E-step: a table's expected statistics and its log-likelihood under a network."""

from typing import Any, NamedTuple

import numpy as np

from engine.arrays import Flags
from engine.cluster import over_parts
from engine.data import Batch, Source
from engine.errors import InvalidInput, quoted
from engine.inference.exact.ordering import NotExact
from engine.inference.exact.plan import Plan, Purpose
from engine.inference.exact.planning import Group, Planner, Statistics, added
from engine.learn.experiments import Planners, Regime, by_regime
from engine.learn.likelihood import weighted_sum
from engine.learn.task import Families, Task, estimated, summarised
from engine.network import Network

_KEPT_BYTES = 128 * 2**20
_FEW = 0.01


class _IncompleteRows(NamedTuple):
    """A part's incomplete rows of one regime, and their plans."""

    regime: Regime
    groups: list[Group]


class _Survey(NamedTuple):
    """A part's rows with weight, and the statistics of the complete ones, if there are any."""

    rows: int
    weight: float
    complete: Statistics | None
    has_incomplete: bool


def _summarised_once(batch: Batch) -> Flags:
    """The complete rows, unless they are so few that a pass costs less than scoring them apart."""
    complete = (batch.row_weights > 0) & batch.observed(batch.incomplete)
    return complete & (complete.sum() >= _FEW * batch.rows)


class _Parts:
    """What is done with one part, in whichever process it falls to."""

    def __init__(self, task: Task, source: Source, network: Network) -> None:
        self._task, self._source = task, source
        self._planners = Planners(network, task.most_bytes)
        self._kept: dict[int, list[_IncompleteRows]] = {}

    def __getstate__(self) -> dict[str, Any]:
        """Rows do not travel: another process reads them itself."""
        return self.__dict__ | {"_kept": {}}

    @property
    def groups(self) -> list[Group]:
        return [group for part in self._kept.values() for own in part for group in own.groups]

    def survey(self, part: int) -> _Survey:
        batch, statistics = self._source[part], None
        counted = batch.row_weights > 0
        if (complete := _summarised_once(batch)).any():
            rows = batch if complete.all() else batch.take(complete)
            statistics = summarised(self._task.every_family, rows)
        if has_incomplete := bool((counted & ~complete).any()):
            self._incomplete_rows(part, batch)
        return _Survey(int(counted.sum()), batch.total_weight, statistics, has_incomplete)

    def expect(self, part: int, network: Network, families: Families) -> tuple[float, Statistics]:
        total, statistics = 0.0, None
        for regime, groups in self._kept.get(part) or self._incomplete_rows(
            part, self._source[part]
        ):
            logs, own = regime.expectations(network, groups, families)
            total += weighted_sum(logs, regime.batch.row_weights)
            statistics = added(statistics, own)
        assert statistics is not None
        return total, statistics

    def _incomplete_rows(self, part: int, batch: Batch) -> list[_IncompleteRows]:
        rows = (batch.row_weights > 0) & ~_summarised_once(batch)
        batch, incomplete = batch if rows.all() else batch.take(rows), []
        for regime in by_regime(batch):
            groups = self._planners[regime].groups(regime.batch, learning=True)
            for group in groups:
                _require_exact(group.plan)
            incomplete.append(_IncompleteRows(regime, groups))
        size = batch.codes.nbytes + batch.values.nbytes + 16 * batch.rows
        # A lone part is in memory whether it is kept or not.
        if len(self._source) == 1 or size <= _KEPT_BYTES // len(self._source):
            self._kept[part] = incomplete
        return incomplete


class Expectation:
    """Complete rows are summarised once. The others are kept if they fit, or else read again."""

    def __init__(self, task: Task, source: Source, network: Network) -> None:
        self._task, self._parts = task, _Parts(task, source, network)
        self._complete: Statistics | None = None
        self._incomplete_parts: list[int] = []
        self.rows, self.weight = 0, 0.0
        for part, found in enumerate(over_parts(self._parts.survey, len(source))):
            self.rows += found.rows
            self.weight += found.weight
            if found.complete is not None:
                self._complete = added(self._complete, found.complete)
            if found.has_incomplete:
                self._incomplete_parts.append(part)

    @property
    def plans(self) -> list[tuple[int, Plan]]:
        """The plans of the incomplete rows that are kept here, each after its number of rows."""
        return [(len(rows), plan) for rows, plan in self._parts.groups if isinstance(plan, Plan)]

    def __call__(self, network: Network, families: Families) -> tuple[float, Statistics]:
        total, statistics = 0.0, None
        if (complete := self._complete) is not None:
            statistics = {name: complete[name] for name in families}
            for name, family in self._task.every_family.items():
                total += family.log_likelihood(network.cpds[name], complete[name])
        parts, numbers = self._parts, self._incomplete_parts
        found = over_parts(lambda at: parts.expect(numbers[at], network, families), len(numbers))
        for log_likelihood, own in found:
            total += log_likelihood
            statistics = added(statistics, own)
        assert statistics is not None
        return total, statistics


def check_exact(task: Task, incomplete: frozenset[str], batch: Batch) -> None:
    """Refuse, before any work, a fit whose E-step cannot be exact.

    incomplete: the variables that some row lacks. Width is tried on `batch`'s emptiest row.
    """
    if not incomplete and not batch.incomplete:
        return
    unfitted = {name: f for name, f in task.families.items() if f.node.cpd is None}
    blank = task.network(estimated(unfitted, summarised(unfitted, task.layout.blank(0))))
    for name, cpd in blank.cpds.items():
        lacking = [p.name for p in cpd.continuous_parents if p.name in incomplete]
        if lacking and not cpd.linear_in_scores:
            raise InvalidInput(
                "no_exact_method",
                f"EM has no exact step for the {cpd.family} node {quoted(name)} in rows "
                f"that lack its continuous parent {quoted(lacking[0])}. Use the method `sgd`.",
                node=name,
                column=lacking[0],
                option="method",
            )
        integrable = cpd.variable.discrete or cpd.linear_in_scores
        if name in incomplete and not integrable and blank.children[name]:
            raise InvalidInput(
                "no_exact_method",
                f"EM has no exact step in rows that lack the {cpd.family} node {quoted(name)}, "
                "because it has children. Use the method `sgd`.",
                node=name,
                option="method",
            )
    if not batch.incomplete:
        return
    row = ((batch.codes < 0).sum(0) + np.isnan(batch.values).sum(0)).argmax()
    hidden = batch.take(slice(row, row + 1)).absent
    _require_exact(Planner(blank, task.most_bytes).plan(Purpose(hidden, hidden, learning=True)))


def _require_exact(plan: object) -> None:
    if isinstance(plan, NotExact):
        raise InvalidInput(
            plan.code,
            f"{plan.message} The method `sgd` samples instead.",
            node=plan.node,
            option="method",
        )
