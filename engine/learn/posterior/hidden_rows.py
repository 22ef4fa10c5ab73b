"""A table's distinct incomplete rows, held in memory for many E-steps, and what those cost."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple, Self

import numpy as np

from engine.arrays import Flags
from engine.cpd.base import CPD
from engine.data import Batch, Source, concatenate
from engine.inference.exact.plan import Plan
from engine.inference.exact.planning import Group, Statistics, added
from engine.learn.experiments import Planners, Regime, by_regime
from engine.learn.task import Families, summarised
from engine.network import Network
from engine.variables import configurations

_MOST_CELLS = 20_000_000

# Work is counted and never timed, so that a fit does not depend on the machine's load. The unit
# is a multiplication of a plan, which takes about half a nanosecond.
_CALL = 150_000
_CALL_FOR_A_TABLE = 15_000
_CALL_FOR_ANOTHER = 200_000
_ROW_OF_A_TABLE = 10
_ROW_OF_ANOTHER = 300


class _Planned(NamedTuple):
    regime: Regime
    groups: list[Group]

    def only(self, rows: Flags) -> "_Planned":
        places = rows.cumsum() - 1
        kept = ((own[rows[own]], plan) for own, plan in self.groups)
        regime = replace(self.regime, batch=self.regime.batch.take(rows), offsets=0.0)
        return _Planned(regime, [Group(places[own], plan) for own, plan in kept if len(own)])


@dataclass(frozen=True, eq=False)
class HiddenRows:
    """complete: the statistics of the table's other rows."""

    families: Families
    parts: Sequence[_Planned]
    complete: Statistics | None = None

    @classmethod
    def of(
        cls, network: Network, families: Families, source: Source, most_bytes: int
    ) -> Self | None:
        """None if they are too many, or have no exact plan."""
        complete, kept, cells = None, [], 0
        for batch in source:
            counted, whole = batch.row_weights > 0, batch.observed(batch.incomplete)
            complete = added(complete, summarised(families, batch.take(counted & whole)))
            kept.append(_distinct(batch.take(counted & ~whole)))
            if (cells := cells + kept[-1].rows * len(batch.variables)) > _MOST_CELLS:
                return None
        rows = kept[0] if len(kept) == 1 else _distinct(concatenate(kept))
        planners = Planners(network, most_bytes)
        parts = [
            _Planned(regime, planners[regime].groups(regime.batch, learning=True))
            for regime in (by_regime(rows) if rows.rows else ())
        ]
        exact = all(isinstance(group.plan, Plan) for part in parts for group in part.groups)
        return cls(families, parts, complete) if exact else None

    def expected(self, network: Network) -> Statistics:
        statistics = self.complete
        for regime, groups in self.parts:
            statistics = added(statistics, regime.expectations(network, groups, self.families)[1])
        assert statistics is not None
        return statistics

    def by_configuration(self, cpd: CPD) -> Iterator[tuple[int, Self]]:
        """For each configuration of the discrete parents, the rows that it helps to fill in."""
        parts = [part for part in self.parts if cpd.name not in part.regime.stand_ins]
        parents = cpd.discrete_parents
        for configuration, states in enumerate(
            np.ndindex(*(p.size for p in parents if p.size > 1))
        ):
            found = []
            for part in parts:
                batch = part.regime.batch
                rows = ~batch.observed(cpd.member_names)
                for parent, state in zip((p for p in parents if p.size > 1), states, strict=True):
                    codes = batch.column(parent.name)
                    rows &= (codes == state) | (codes < 0)
                if rows.any():
                    found.append(part if rows.all() else part.only(rows))
            if found:
                yield configuration, replace(self, parts=found, complete=None)

    def work_of_a_pass(self, network: Network) -> float:
        call, row = _overheads(network)
        return sum(
            call + len(rows) * (row + _cost(plan))
            for part in self.parts
            for rows, plan in part.groups
        )

    def work_by_configuration(self, network: Network, cpd: CPD) -> float:
        """Of one pass over each result of `by_configuration`."""
        (call, row), total = _overheads(network), 0.0
        for regime, groups in self.parts:
            visits = 1.0 * ~regime.batch.observed(cpd.member_names)
            for parent in cpd.discrete_parents:
                visits[regime.batch.missing(parent.name)] *= parent.size
            for rows, plan in groups:
                own = visits[rows].sum()
                total += min(own, configurations(cpd.parents)) * call + own * (row + _cost(plan))
        return total


def work_of_a_call(network: Network) -> float:
    """Of a pass over no rows."""
    return _overheads(network)[0]


def _overheads(network: Network) -> tuple[float, float]:
    """What a pass costs beside its plan: once, and for each row."""
    tables = sum(cpd.table is not None for cpd in network.cpds.values())
    others = len(network.cpds) - tables
    call = _CALL + tables * _CALL_FOR_A_TABLE + others * _CALL_FOR_ANOTHER
    return call, tables * _ROW_OF_A_TABLE + others * _ROW_OF_ANOTHER


def _cost(plan: object) -> int:
    assert isinstance(plan, Plan)
    return plan.cost


def _distinct(batch: Batch) -> Batch:
    """Equal rows as one, with the sum of their weights."""
    if batch.rows < 2:
        return batch
    keys = [*batch.codes, *np.nan_to_num(batch.values, nan=np.inf)]
    keys += [] if batch.regimes is None else [batch.regimes.of_rows]
    order, differs = np.lexsort(keys), np.zeros(batch.rows - 1, np.bool_)
    for key in keys:
        in_order = key[order]
        differs |= in_order[1:] != in_order[:-1]
    firsts = np.flatnonzero(np.append(True, differs))
    return batch.take(order[firsts]).weighted(np.add.reduceat(batch.row_weights[order], firsts))
