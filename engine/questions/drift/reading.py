"""A question's rows as `drift` counts them."""

from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import replace
from itertools import islice
from typing import NamedTuple

import numpy as np

from engine.arrays import Flags
from engine.cost import Cost
from engine.data import Batch, concatenate
from engine.datasets.dataset import Dataset
from engine.drift.counts import DriftCounts
from engine.drift.design import DriftDesign
from engine.drift.grids import variables_of
from engine.drift.reference import Reference, reference_of, rows_wanted, sampled_rows
from engine.errors import InvalidInput, Notice, quoted
from engine.labels import Matcher, label_of
from engine.model import Model
from engine.questions.drift.options import DriftOptions
from engine.questions.rows.coded_rows import CodedRows, Rows
from engine.questions.rows.parts import Part
from engine.questions.series.rows import SeriesRows
from engine.series.windows import lagged

_FLOATS_FOR_A_ROW = 12
_EXAMPLES_READ, _LONGEST_EXAMPLE = 1000, 100


class _Piece(NamedTuple):
    rows: Batch
    misfits: dict[str, Flags]


class CountedRows:
    """A request's rows, to be counted in a reference's cells or to become a reference.

    option: the field that gave them. unseen: by node, some values that it cannot take.

    Unless `weights` is stated, they are weighted as the model's own rows were.
    """

    def __init__(self, model: Model, rows: Rows, options: DriftOptions, option: str) -> None:
        self._model, self._option, trained = model, option, model.report.how_trained
        self.unseen: dict[str, Counter[str]] = defaultdict(Counter)
        changes: dict[str, object] = {"on_unknown": "ignore", "method": "exact", "samples": 100}
        self.warnings: list[Notice] = []
        if trained.weights and "weights" not in options.model_fields_set:
            names = rows.names if isinstance(rows, Dataset) else [key.strip() for key in rows.keys]
            if Matcher(names).find(trained.weights) is not None:
                changes["weights"] = trained.weights
            else:
                self.warnings.append(_unweighted(trained.weights))
        self._options = options.model_copy(update=changes)
        self._sampling = (options.weight_kind or trained.weight_kind) == "sampling"
        self._coded = CodedRows(model, rows, self._options, experiments=True)
        self.count, self.columns = self._coded.count, set(self._coded.columns)
        self.warnings += [own for own in self._coded.warnings if own.code != "absent_columns"]
        if not self.count:
            raise InvalidInput("no_rows", "There is no row to compare.", option=option)

    @property
    def cost(self) -> Cost:
        network = self._model.network
        cells = self.count * (len(network.nodes) + sum(map(len, network.parents.values())))
        held = self.count if self._model.is_dynamic else min(self.count, 2**17)
        memory = held * (30 * len(network.nodes) + 8 * _FLOATS_FOR_A_ROW)
        return self._coded.coding + Cost(1e-8 * cells, memory)

    def counted(self, design: DriftDesign) -> DriftCounts:
        total, variables = None, variables_of(design.grids, self._model.network.layout)
        if variables is None:
            message = "The model's `reference` is not of its own nodes. Give `reference` rows."
            raise InvalidInput("invalid_reference", message, option="reference")
        for rows, misfits in self._pieces():
            own = design.count(rows if rows.positions is None else lagged(rows, variables), misfits)
            total = own if total is None else total.plus(own)
        assert total is not None
        if not any(own.weights.any() for part in total for own in part.values()):
            raise InvalidInput("no_rows", "There is no row with weight.", option=self._option)
        return total

    def as_reference(self) -> Reference:
        network = self._model.network
        share = 1.0 if self._model.is_dynamic else min(rows_wanted(network) / self.count, 1.0)
        parts, marks = list[Batch](), defaultdict[str, list[int]](list)
        for number, (rows, misfits) in enumerate(self._pieces()):
            chosen, start = sampled_rows(rows.rows, share, number), sum(own.rows for own in parts)
            parts.append(rows.take(chosen))
            for name, flags in misfits.items():
                marks[name] += (start + np.flatnonzero(flags[chosen])).tolist()
        rows = concatenate(parts)
        misfits = {name: np.isin(np.arange(rows.rows), own) for name, own in marks.items()}
        if (found := reference_of(network, rows, share, misfits)) is None:
            message = f"The `reference` shows no value of a node of {self._model.title}."
            raise InvalidInput("no_rows", message, option=self._option)
        return found

    def _pieces(self) -> Iterator[_Piece]:
        parts = (part for part, _ in self._coded.parts(_FLOATS_FOR_A_ROW))
        if self._model.is_dynamic:
            yield self._as_steps(list(parts))
        else:
            yield from map(self._piece, parts)

    def _piece(self, part: Part) -> _Piece:
        rows, span = part.batch, slice(part.start, part.start + part.batch.rows)
        if rows.regimes and not (self._model.report.has_causes or self._model.is_dynamic):
            weights = rows.row_weights * ~rows.regimes.experimental
            rows = replace(rows, weights=weights, regimes=None)
        misfits: dict[str, Flags] = {}
        # The outer bins are open, so they would hide a number that is far out of range.
        far = (own for own in part.block.outliers if own.variable.binned)
        for marked in (*part.block.misfits, *far):
            name = marked.variable.name
            misfits[name] = marked.rows[span] | misfits.get(name, False)
            if self.unseen[name].total() < _EXAMPLES_READ:
                cells = islice(marked.cells(span.start, span.stop), _EXAMPLES_READ)
                values = (c.value for c in cells if rows.row_weights[c.row] and c.value is not None)
                self.unseen[name].update(label_of(own)[:_LONGEST_EXAMPLE] for own in values)
        return _Piece(replace(rows, sampling=self._sampling), misfits)

    def _as_steps(self, parts: list[Part]) -> _Piece:
        """A skipped step is no row, so it has no weight."""
        series = SeriesRows(self._model, self._coded, self._options, None, parts=parts)
        steps, self.warnings = series.evidence.steps, [*self.warnings, *series.warnings]
        weights, misfits = np.zeros(steps.rows), dict[str, Flags]()
        weights[series.places], start = series.weights, 0
        for rows, own in map(self._piece, parts):
            for name, flags in own.items():
                marked = misfits.setdefault(name, np.zeros(steps.rows, np.bool_))
                marked[series.places[start : start + rows.rows]] = flags
            start += rows.rows
        return _Piece(replace(steps, weights=weights, sampling=self._sampling), misfits)


def _unweighted(column: str) -> Notice:
    message = f"The fit had weights in {quoted(column)}. These rows have none, so each counts once."
    return Notice("weights_absent", message, column=column, option="weights")
