"""What experiments set in a question's rows, by the column that told the model's fit of them."""

from dataclasses import replace

import numpy as np

from engine.data.regimes import Regimes
from engine.errors import Notice, counted, quoted
from engine.labels import Matcher
from engine.model import Model
from engine.questions.rows.parts import Part
from engine.questions.rows.sent_cells import trimmed_text
from engine.reports.training import Interventions


class ExperimentColumn:
    """name: as the rows spell it. Every part gets the same regimes, so that they can be joined."""

    def __init__(self, name: str, design: Interventions, model: Model) -> None:
        given = design.targets or {node: node for node in model.network.nodes}
        self.name, self._values = name, Matcher([*given])
        named = ([own] if isinstance(own, str) else own for own in given.values())
        found = (frozenset(v.name for v in map(model.find, own) if v) for own in named)
        self._targets = (*found, frozenset[str]())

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
