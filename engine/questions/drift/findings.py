"""From the tests of drift to what is said of each column and mechanism."""

from collections import Counter
from collections.abc import Collection, Mapping
from typing import NamedTuple

import numpy as np

from engine.arrays import Floats
from engine.cost import checkpoint
from engine.drift.comparison import column_tests, mechanism_test
from engine.drift.counts import DriftCounts
from engine.drift.grids import ColumnGrid
from engine.drift.homogeneity import HomogeneityTest
from engine.drift.mechanisms import Mechanism
from engine.drift.reference import Reference
from engine.graph.walks import reachable
from engine.json_text import Json
from engine.multiple_tests import holm
from engine.questions.drift.options import DriftOptions

_STATES_SHOWN, _ROWS_SHOWN, _EXAMPLES = 30, 3, 5
_OF_A_COLUMN = "distribution", "missing", "novelty"


class _Verdict(NamedTuple):
    drifted: bool
    p_value: float | None
    size: float | None


class Findings:
    """Every test is corrected for all the others. passed_over: columns that are not compared."""

    def __init__(
        self,
        reference: Reference,
        new: DriftCounts,
        options: DriftOptions,
        passed_over: Collection[str],
    ) -> None:
        (design, old), self._new, self._options = reference, new, options
        self._old, self._grids = old, design.by_name
        self._columns = [name for name in design.columns if name not in passed_over]
        self._mechanisms = {m.node: m for m in design.mechanisms if m.node not in passed_over}
        tests: dict[tuple[str, str], HomogeneityTest | None] = {}
        for name in self._columns:
            checkpoint()
            own = column_tests(self._grids[name], old.columns[name], new.columns[name])
            tests |= {(name, kind): test for kind, test in zip(_OF_A_COLUMN, own, strict=True)}
            if (mechanism := self._mechanisms.get(name)) and mechanism.given:
                sides = old.mechanisms[name], new.mechanisms[name]
                outcomes = mechanism.axes(self._grids)[-1]
                tests[name, "mechanism"] = mechanism_test(self._grids[name], outcomes, *sides)
        made = {key: test for key, test in tests.items() if test}
        adjusted = holm(np.array([test.p_value for test in made.values()])).tolist()
        self._tests = {
            key: test._replace(p_value=p)
            for (key, test), p in zip(made.items(), adjusted, strict=True)
        }
        self._moved = {name for name in self._columns if self._of_values(name).drifted}
        self._changed = {name for name in self._mechanisms if self._of_mechanism(name).drifted}

    def _verdict(self, name: str, *kinds: str) -> _Verdict:
        tests = [self._tests[name, kind] for kind in kinds if (name, kind) in self._tests]
        alpha, least = self._options.alpha, self._options.min_size
        clear = [own for own in tests if own.p_value <= alpha and own.size >= least]
        return _Verdict(
            bool(clear),
            min((own.p_value for own in tests), default=None),
            max((own.size for own in clear or tests), default=None),
        )

    def _of_values(self, name: str) -> _Verdict:
        return self._verdict(name, "distribution", "novelty")

    def _of_mechanism(self, name: str) -> _Verdict:
        """No parent explains a label that is new."""
        if not self._mechanisms[name].given:
            return self._of_values(name)
        return self._verdict(name, "mechanism", *["novelty"] * bool(self._grids[name].states))

    def _parents(self, name: str) -> list[str]:
        given = self._mechanisms[name].given if name in self._mechanisms else ()
        return [*dict.fromkeys(self._grids[own].node for own in given)]

    def columns(self, unseen: Mapping[str, Counter[str]]) -> list[Json]:
        return _ranked([self._column(name, unseen.get(name, Counter())) for name in self._columns])

    def _column(self, name: str, unseen: Counter[str]) -> Json:
        grid, sides = self._grids[name], (self._old, self._new)
        counts = np.array([side.columns[name].weights for side in sides])
        missing, shares = _shares(counts)[:, -1], _shares(counts[:, :-1])
        never = shares[0] == 0
        follows = name in self._moved and name in self._mechanisms and name not in self._changed
        causes = reachable([name], self._parents) & self._changed if follows else ()
        distribution = self._tests.get((name, "distribution"))
        return {
            "name": name,
            **self._verdict(name, *_OF_A_COLUMN)._asdict(),
            "follows": sorted(causes),
            "distribution": self._verdict(name, "distribution")._asdict()
            | {"higher": distribution and distribution.higher}
            | _histogram(grid, shares[:, :-1]),
            "missing": self._verdict(name, "missing")._asdict()
            | {"reference": float(missing[0]), "new": float(missing[1])},
            "unseen": self._verdict(name, "novelty")._asdict()
            | {"share": float(shares[1, never].sum())}
            | {"examples": [label for label, _ in unseen.most_common(_EXAMPLES)]},
        }

    def mechanisms(self) -> list[Json]:
        return _ranked([self._mechanism(own) for own in self._mechanisms.values()])

    def _mechanism(self, own: Mechanism) -> Json:
        """A parent that is recorded wrongly no longer tells of its child, which has not moved."""
        name, test = (
            own.node,
            self._tests.get((own.node, "mechanism" if own.given else "distribution")),
        )
        unmoved = name in self._changed and name not in self._moved
        broken = set(self._parents(name)) & self._changed & self._moved if unmoved else ()
        is_a_table = test and own.groups and own.regression is None and name in self._changed
        return {
            "name": name,
            **self._of_mechanism(name)._asdict(),
            "given": own.given,
            "follows": sorted(broken),
            "higher": test and test.higher,
            "where": self._rows_of(own, test.excess) if test and is_a_table else [],
        }

    def _rows_of(self, own: Mechanism, excess: Floats) -> list[Json]:
        """The rows of its table that changed most clearly."""
        axes, found = own.axes(self._grids), []
        sides = (side.mechanisms[own.node].weights for side in (self._old, self._new))
        tables = np.array([counts.reshape(-1, axes[-1]) for counts in sides])
        for row in np.argsort(-excess, kind="stable")[:_ROWS_SHOWN].tolist():
            if excess[row] > excess.max() / 10:
                places = zip(own.groups, np.unravel_index(row, axes[:-1]), strict=True)
                given = {name: (*self._grids[name].states, None)[at] for name, at in places}
                shares = _shares(tables[:, row])[:, :-1]
                found.append({"given": given} | _histogram(self._grids[own.node], shares))
        return found


def _shares(counts: Floats) -> Floats:
    totals = counts.sum(1, keepdims=True)
    return counts / np.where(totals > 0, totals, 1)


def _histogram(grid: ColumnGrid, shares: Floats) -> Json:
    """shares: (2, cells). Of many states, those that moved most."""
    if not grid.states:
        return {"cuts": list(grid.cuts), "reference": shares[0].tolist(), "new": shares[1].tolist()}
    shown = np.sort(np.argsort(-np.abs(shares[1] - shares[0]), kind="stable")[:_STATES_SHOWN])
    old, new = shares[:, shown].tolist()
    return {"states": [grid.states[at] for at in shown], "reference": old, "new": new}


def _ranked(found: list[Json]) -> list[Json]:
    """Those that drifted of themselves, those that follow them, and the rest, each by size."""
    return sorted(
        found, key=lambda own: (not own["drifted"], bool(own["follows"]), -(own["size"] or 0))
    )
