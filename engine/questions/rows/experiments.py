"""What experiments set in a question's rows, by the column that told the model's fit of them."""

from collections.abc import Iterable, Iterator
from dataclasses import replace

import numpy as np

from engine.data.decoding import AnswerCells
from engine.data.regimes import Regimes
from engine.errors import Notice, counted, listing, quoted
from engine.labels import Matcher
from engine.model import Model
from engine.questions.rows.parts import Part
from engine.questions.rows.sent_cells import trimmed_text
from engine.reports.training import Interventions

_MOST_NAMED = 100


class ExperimentColumn:
    """name: as the rows spell it. Every part gets the same regimes, so that they can be joined."""

    def __init__(self, name: str, design: Interventions, model: Model) -> None:
        given = design.targets or {node: node for node in model.network.nodes}
        self.name, self._values, self._known = name, Matcher([*given]), listing([*given])
        named = ([own] if isinstance(own, str) else own for own in given.values())
        found = (frozenset(v.name for v in map(model.find, own) if v) for own in named)
        self._targets = (*found, frozenset[str]())

    def unmatched(self, blocks: Iterable[AnswerCells]) -> Iterator[Notice]:
        """A warning, if the rows' values without a target may not be the control group's.

        A model does not keep the values that its fit saw. So, as in a fit, one value without a
        target is taken for the controls, provided that some other has one.
        blocks: this column's cells, some at a time.
        """
        others: dict[str, None] = {}
        any_target = False
        for cells in blocks:
            for label in filter(None, trimmed_text(cells, self.name).unique().to_pylist()):
                if self._values.find(label) is None:
                    others[label] = None
                else:
                    any_target = True
            if len(others) > _MOST_NAMED:
                break
        if len(others) > any_target:
            message = (
                f"Rows with {listing([*others])} in the column {quoted(self.name)} have no target, "
                f"so they were taken for observations. The values with one are {self._known}."
            )
            yield Notice("rows_taken_as_observed", message, column=self.name)

    def marked(self, part: Part) -> Part:
        cells = trimmed_text(part.sent([self.name])[self.name], self.name).dictionary_encode()
        places = map(self._values.find, cells.dictionary.to_pylist())
        observed = len(self._targets) - 1
        of_labels = np.array([observed if at is None else at for at in places], np.int64)
        regimes = Regimes(self._targets, of_labels[cells.indices.to_numpy()])
        return replace(part, batch=replace(part.batch, regimes=regimes))

    def left_out(self, rows: int) -> Notice:
        message = f"{counted(rows, 'row')} from experiments, by {quoted(self.name)}, were left out."
        return Notice("experiments_left_out", message, column=self.name)


def experiment_column(model: Model, columns: list[str]) -> ExperimentColumn | None:
    if (design := model.report.how_trained.interventions) is None:
        return None
    at = Matcher([own.strip() for own in columns]).find(design.column)
    return None if at is None else ExperimentColumn(columns[at], design, model)
