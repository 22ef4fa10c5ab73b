"""Tables: P(X = k | parents = j) = p[j, k], under Dirichlet priors.

Arrays are (parent configurations, states), with the last parent changing fastest.
"""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import chain, islice
from typing import Literal, Self

import numpy as np
from pydantic import Field
from scipy.special import xlogy

from engine.arrays import Codes, Floats
from engine.cost import Cost, afford
from engine.cpd.base import CPD, Family, Node, cannot_update, require_discrete, require_size
from engine.cpd.checks import require_array, require_rows_sum_to_one
from engine.cpd.documents import (
    EXPECTED_COUNTS_HELP,
    Amount,
    CpdDocument,
    Interval,
    Json,
    KeyedRow,
    Label,
    by_state,
    givens,
    in_table_order,
    row_name,
)
from engine.cpd.forms import Factor, TableForm
from engine.cpd.parameters import Parameter
from engine.cpd.posterior.margins import of_dirichlet
from engine.cpd.posterior.tables import TableChart
from engine.cpd.posterior.uncertainty import Uncertainty
from engine.cpd.reshaping import Sources, source_rows
from engine.cpd.sizes import NUMBER_BYTES, DocumentSize, given_bytes
from engine.cpd.updating import NO_STATISTICS, padded
from engine.data import Batch
from engine.errors import InvalidInput, Notice, quoted
from engine.kernels import counting
from engine.lazy_json import LazyArray, LazyObject
from engine.parts import row_slices
from engine.variables import Variable, configurations, strides

ROUNDING = 0.0101
"""How far a row may miss 1 and still be normalised: three times 0.33 passes."""

_UNWEIGHTED = np.empty(0)


class TableRow(KeyedRow):
    p: dict[Label, Amount] = Field(
        {}, description="Probabilities by state; one left out is 0. Default: the mean of `alpha`."
    )
    counts: dict[Label, Amount] | None = Field(None, description="`count` by state.")
    alpha: dict[Label, Amount] | None = Field(None, description="Dirichlet counts by state.")
    interval: dict[Label, Interval] | None = Field(None, description="95%, equal-tailed.")


class TableDocument(CpdDocument):
    family: Literal["table"] = "table"
    rows: list[TableRow]
    expected_counts: bool = Field(False, description=EXPECTED_COUNTS_HELP)

    def states(self) -> list[str]:
        return list(dict.fromkeys(state for row in self.rows for state in row.p or row.alpha or ()))


@dataclass(frozen=True, eq=False)
class Table(CPD):
    """counts: the rows that it was fitted on. alpha: the posterior's counts."""

    family = "table"
    chart_type = TableChart

    p: Floats
    counts: Floats | None = None
    alpha: Floats | None = None

    @property
    def parameter_count(self) -> int:
        return self.p.size - len(self.p)

    @property
    def factors(self) -> Sequence[Factor]:
        return [Factor(self.members, self.p.ravel())]

    @cached_property
    def table(self) -> TableForm:
        return TableForm(self.p, self.counts, self.alpha)

    def with_table(self, p: Floats) -> Self:
        return replace(self, p=p, uncertainty=None)

    def with_parents(self, node: Node, sources: Sources) -> Self:
        p = self.p[source_rows(self.parents, node.parents, sources)]
        return replace(self.with_table(p), parents=node.parents, counts=None, alpha=None)

    @property
    def statistics(self) -> Floats | None:
        return self.counts

    @property
    def stored_arrays(self) -> Mapping[str, Floats] | None:
        if self.__dataclass_fields__.keys() != Table.__dataclass_fields__.keys():
            return None  # A subclass with fields of its own is stored by its document.
        return {name: array for name, array in self.table._asdict().items() if array is not None}

    def check_parameters(self) -> None:
        shape = configurations(self.parents), self.variable.size
        for name, array in self.table._asdict().items():
            if array is not None or name == "p":
                require_array(self.name, name, array, shape, least=0)
        require_rows_sum_to_one(self.name, self.parents, self.p)

    @cached_property
    def _log_p(self) -> Floats:
        with np.errstate(divide="ignore"):
            return np.log(self.p).ravel()

    def add_log_density(self, batch: Batch, out: Floats) -> None:
        counting.add_entries(batch.codes, batch.layout.axes(self.members), self._log_p, out)

    def sample(self, batch: Batch, rng: np.random.Generator) -> Codes:
        rows = counting.locate(batch.codes, batch.layout.axes(self.parents))
        return counting.draw(self.p.cumsum(1), rows, rng.random(batch.rows))

    @cached_property
    def _posterior(self) -> Floats | None:
        """Its Dirichlet counts."""
        if self.uncertainty is None:
            return self.alpha
        conjugate = self.uncertainty.conjugate
        return TableChart(self, self.uncertainty.statistics).alpha if conjugate else None

    @property
    def has_posterior(self) -> bool:
        return self._posterior is not None

    def draw_parameters(self, rng: np.random.Generator) -> Self:
        if (alpha := self._posterior) is None:
            return self
        # Gamma(a) = Gamma(a + 1) · U^(1/a), in logarithms: small counts underflow otherwise.
        with np.errstate(divide="ignore", invalid="ignore", over="ignore"):
            logs = np.log(rng.gamma(alpha + 1)) + np.log(rng.random(self.p.shape)) / alpha
            draws = np.exp(logs - logs.max(1, keepdims=True))
        return self.with_table(_proportions(draws, self.p))

    def document(self) -> Json:
        return {"rows": list(chain.from_iterable(self._rows()))} | self._expected_counts_field

    def lazy_document(self) -> Json | LazyObject:
        if self._has_own_document:
            return self.document()
        return LazyObject([{"rows": LazyArray(self._rows())}, self._expected_counts_field])

    @property
    def _has_own_document(self) -> bool:
        """A subclass may."""
        return type(self).document is not Table.document

    @cached_property
    def document_size(self) -> DocumentSize:
        rows, size = self.p.shape
        bounded = self.alpha is not None or self.uncertainty is not None
        fields = 1 + (self.counts is not None) + (self.alpha is not None) + bounded
        numbers = (fields + bounded) * size
        text = given_bytes(self.parents) + fields * (self.variable.state_bytes + 14)
        return DocumentSize(
            rows * (text + NUMBER_BYTES * numbers) + sum(own.name_bytes for own in self.parents),
            rows * (8 + len(self.parents) / 2 + 3 * fields + numbers),
            self.p.size * bounded,
        )

    def _rows(self) -> Iterator[list[Json]]:
        fields = {"p": self.p, "counts": self.counts, "alpha": self.alpha}
        own = None if self._posterior is None else of_dirichlet(self._posterior)
        fields["interval"] = self._intervals_around(self.p, own)
        keys = givens(self.parents)
        for part in row_slices(len(self.p), self.document_size.text / len(self.p)):
            rows: list[Json] = [{"given": given} for given in islice(keys, part.stop - part.start)]
            for name, array in fields.items():
                listed = [] if array is None else array[part].tolist()
                for row, values in zip(rows, listed, strict=False):
                    row[name] = dict(zip(self.variable.states, values, strict=True))
                    if name == "counts":
                        row["count"] = sum(values)
            yield rows

    def largest_difference(self, other: CPD) -> float | None:
        if not isinstance(other, Table):
            return super().largest_difference(other)
        afford(Cost(3e-8 * self.p.size, 32 * self.p.size), "The tables are too large to compare.")
        steps = zip(other.members, strides(other.members), strict=True)
        theirs = {member.name: (member, step) for member, step in steps}
        cells = np.zeros(1, np.int64)
        for member in (member for member in self.members if member.size > 1):
            same, step = theirs[member.name]
            places = {state: at * step for at, state in enumerate(same.states)}
            cells = np.add.outer(cells, [places[state] for state in member.states]).ravel()
        return float(np.abs(other.p.ravel()[cells] - self.p.ravel()).max())

    def parameter_rows(self) -> Iterator[Parameter]:
        parts = [self.document()["rows"]] if self._has_own_document else self._rows()
        for row in chain.from_iterable(parts):
            intervals, counts = row.get("interval", {}), row.get("counts", {})
            for state, p in row["p"].items():
                interval, count = intervals.get(state), counts.get(state)
                yield Parameter("p", p, row["given"], state, interval=interval, rows=count)

    @classmethod
    def from_document(cls, node: Node, document: TableDocument, notices: list[Notice]) -> Self:
        rows = in_table_order(node.name, node.parents, document.rows)
        where = f"The CPD of {quoted(node.name)}"

        def array(values: Sequence[dict[str, float] | None]) -> Floats:
            return np.array([by_state(node.variable, each or {}, where) for each in values])

        p, counts, alpha = array([row.p for row in rows]), None, None
        if any(row.alpha is not None for row in rows):
            alpha = array([row.alpha for row in rows])
            p = np.where([[bool(row.p)] for row in rows], p, _proportions(alpha, 0.0))
        p = normalised(node.variable, node.parents, p, notices)
        if any(row.counts is not None or row.count is not None for row in rows):
            totals = np.array([0.0 if row.counts else row.count or 0.0 for row in rows])
            counts = array([row.counts for row in rows]) + p * totals[:, None]
        uncertainty = None
        if document.expected_counts:
            stated = None
            if all(row.interval for row in rows):
                given = [row.interval or {} for row in rows]
                ends = (array([{s: own[s][end] for s in own} for own in given]) for end in (0, 1))
                stated = np.stack(list(ends), -1)
            uncertainty = Uncertainty(stated=stated)
        return cls(node.variable, node.parents, p, counts, alpha, uncertainty=uncertainty)


def normalised(
    variable: Variable, parents: Sequence[Variable], p: Floats, notices: list[Notice]
) -> Floats:
    """Rows that miss 1 by rounding are scaled to it; worse ones are refused."""
    sums = p.sum(1)
    errors = np.abs(sums - 1)
    worst = int(errors.argmax())
    row = f"The row of {quoted(variable.name)} {row_name(parents, worst)} sums to {sums[worst]:.9g}"
    if not errors[worst] <= ROUNDING:
        raise InvalidInput(
            "row_sum", f"{row}. Each row of probabilities must sum to 1.", node=variable.name
        )
    if errors[worst] > 1e-6:
        notices.append(
            Notice(
                "rows_normalised", f"{row}. Its rows were scaled to sum to 1.", node=variable.name
            )
        )
    # Rows that are right to the last digits stay as they are, so that JSON round-trips exactly.
    return p / np.where(errors > 1e-12, sums, 1.0)[:, None]


def _proportions(counts: Floats, otherwise: Floats | float) -> Floats:
    totals = counts.sum(1, keepdims=True)
    seen = totals > 0
    if seen.all():
        return counts / totals
    return np.where(seen, counts / np.where(seen, totals, 1.0), otherwise)


@dataclass(frozen=True, eq=False)
class TableFamily(Family[Table, Floats]):
    """With counts n and virtual counts a, the mean is ∝ n + a and the mode ∝ max(n + a − 1, 0)."""

    cpd_type = Table
    symmetric_in_states = True

    @classmethod
    def check(cls, node: Node, max_cells: int) -> None:
        require_discrete(node, parents_too=True)
        advice = "Remove parents, or use a compact family: logistic, noisy_or or neural."
        require_size(node, configurations(node.members), max_cells, advice)

    @cached_property
    def _shape(self) -> tuple[int, int]:
        return configurations(self.node.parents), self.node.variable.size

    @cached_property
    def _virtual_counts(self) -> Floats | float:
        if self.prior is None:
            return 0.0
        if self.prior.kind == "uniform":
            return self.prior.strength
        if self.prior.kind == "bdeu":
            return self.prior.strength / configurations(self.node.members)
        expert = self.node.cpd.table if self.node.cpd else None
        if expert is None:
            return self.prior.strength / self.node.variable.size
        weighted = self.prior.strength * expert.p
        if expert.alpha is None:
            return weighted
        return np.where(expert.alpha.any(1, keepdims=True), expert.alpha, weighted)

    def summarise(self, batch: Batch) -> Floats:
        axes = batch.layout.axes(self.node.members)
        weights = _UNWEIGHTED if batch.weights is None else batch.weights
        rows, states = self._shape
        return counting.count(batch.codes, axes, weights, rows * states).reshape(rows, states)

    def from_counts(self, cpd: Table, counts: Sequence[Floats]) -> Floats:
        return counts[0].reshape(self._shape)

    @classmethod
    def continued(cls, node: Node, cpd: Table) -> tuple[Node, Floats]:
        """The node's CPD is a start, whose `alpha` holds the prior's counts alone."""
        if cpd.counts is None and cpd.alpha is None:
            raise cannot_update(node, NO_STATISTICS)

        def grown(array: Floats) -> Floats:
            return padded(array.ravel(), cpd.members, node.members).reshape(-1, node.variable.size)

        counts = grown(np.zeros_like(cpd.p) if cpd.counts is None else cpd.counts)
        virtual = None if cpd.alpha is None else np.maximum(grown(cpd.alpha) - counts, 0)
        p = grown(cpd.p)
        if p.shape != cpd.p.shape:
            p = p + 1e-3 * (grown(np.ones_like(cpd.p)) == 0)
            p /= p.sum(1, keepdims=True)
        return node.with_cpd(Table(node.variable, node.parents, p, alpha=virtual)), counts

    def estimate(self, statistics: Floats, start: Table | None = None) -> Table:
        counts = statistics if self.earlier is None else statistics + self.earlier
        alpha = counts + self._virtual_counts
        p = _proportions(alpha, 1 / self.node.variable.size)
        if self.prior is not None and self.prior.estimate == "map":
            p = _proportions(np.maximum(alpha - 1, 0), p)
        return Table(
            self.node.variable, self.node.parents, p, counts, alpha if self.prior else None
        )

    def log_likelihood(self, cpd: Table, statistics: Floats) -> float:
        # An expected count can be so small that its share of the row rounds to zero.
        return float(xlogy(np.where(statistics > 1e-290, statistics, 0.0), cpd.p).sum())

    def log_prior(self, cpd: Table, statistics: Floats) -> float:
        if not self.penalised:
            return 0.0
        earlier = np.zeros(self._shape) if self.earlier is None else self.earlier
        return self.log_likelihood(cpd, earlier + self._virtual_counts)

    def notices(self, cpd: Table, statistics: Floats) -> list[Notice]:
        assert cpd.counts is not None
        found = []
        name = quoted(self.node.name)
        unseen = np.flatnonzero(~cpd.counts.any(1))
        if len(unseen):
            filled = "the prior's" if self.prior and self.prior.kind == "graph" else "uniform"
            message = (
                f"No row shows {len(unseen):,} of the {len(cpd.p):,} parent configurations of "
                f"{name} (the first: {row_name(cpd.parents, int(unseen[0]))}). "
                f"Their probabilities are {filled}."
            )
            found.append(Notice("unseen_configuration", message, node=cpd.name))
        mode = self.prior is not None and self.prior.estimate == "map"
        if mode and cpd.alpha is not None and (cpd.alpha < 1).any():
            message = (
                f"{name} has posterior counts below 1, so their MAP probabilities were clipped at "
                "zero. A row with no count above 1 holds the posterior mean."
            )
            found.append(Notice("map_clipped", message, node=cpd.name))
        return found
