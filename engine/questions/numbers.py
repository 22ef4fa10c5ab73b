"""Rows as an answer shows them: without auxiliary nodes, and with numbers if asked."""

import numpy as np

from engine.data import Batch, Layout
from engine.inference.state_numbers import StateNumbers
from engine.labels import label_of
from engine.model import Model
from engine.transforms.transform import Transform
from engine.variables import Variable

_WHOLE = Transform(step=1.0)
"""It only marks a column as whole, for writing."""


class Shown:
    """Turns the network's rows into those of an answer.

    numbers: of the nodes with states that are shown as numbers. layout: of the rows shown.
    """

    def __init__(self, model: Model, numbers: bool | None) -> None:
        self.numbers: dict[str, StateNumbers] = {}
        for variable in model.network.columns if numbers or model.gives_numbers else ():
            spelt_plainly = tuple(map(label_of, variable.numbers)) == variable.states
            if variable.binned or (variable.discrete and spelt_plainly):
                own = StateNumbers.of(model.network.nodes[variable.name])
                self.numbers |= {variable.name: own} if own else {}
        self.layout = model.network.layout
        if self.numbers or len(model.network.columns) < len(model.network.nodes):
            self.layout = Layout(map(self._shown, model.network.columns))

    def _shown(self, variable: Variable) -> Variable:
        if (own := self.numbers.get(variable.name)) is None:
            return variable
        return Variable(variable.name, transform=_WHOLE if own.whole else None)

    def of(self, rows: Batch, rng: np.random.Generator | None = None) -> Batch:
        """A bin gets a number drawn from it, or without `rng` the mean of its numbers."""
        if self.layout is rows.layout:
            return rows
        shown = self.layout.blank(rows.rows)
        for name in self.layout.by_name:
            cells = rows.column(name)
            if (own := self.numbers.get(name)) is not None:
                means = np.where(cells < 0, np.nan, own.means[cells])
                cells = means if rng is None else own.at(cells, rng.random(rows.rows))
            shown.column(name)[:] = cells
        return shown
