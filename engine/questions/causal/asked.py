"""A request for an effect, read against its model and rows."""

from engine.data import Batch
from engine.errors import InvalidInput, Notice, counted, listing, quoted
from engine.model import Model
from engine.questions.causal.identify import diagram_of
from engine.questions.causal.options import EffectOptions
from engine.questions.causal.reading import contrast_of, measured_variable
from engine.questions.causal.table import whole_table
from engine.questions.rows.coded_rows import Rows

POOR_OVERLAP = 0.05
"""The share of a population with next to no chance of a value, past which an answer warns."""


class AskedEffect:
    """The contrast, the diagram and the warnings that the steps of `effect` share.

    rows: those of the subgroup, if any were sent. exact: nothing so far was sampled.
    """

    def __init__(self, model: Model, rows: Rows | None, options: EffectOptions) -> None:
        self.model, self.options, self.warnings = model, options, list[Notice]()
        self.contrast, self.state = contrast_of(model, options, self.warnings)
        self.x, self.y = self.contrast.treatment.name, self.contrast.outcome.name
        for name in self.contrast.given:
            measured_variable(model, name, "given")
        self.rows = None if rows is None else self._in_the_subgroup(rows)
        self.diagram = diagram_of(model, self.rows.absent if self.rows else ())
        self.exact = True

    def _in_the_subgroup(self, sent: Rows) -> Batch:
        contrast, rows = (
            self.contrast,
            whole_table(self.model, sent, self.options, self.warnings),
        )
        for name in sorted(rows.absent.intersection([self.x, self.y, *contrast.given])):
            message = f"No row shows {quoted(name)}."
            raise InvalidInput("unknown_column", message, column=name, option="dataset")
        if exact := [
            *contrast.numbers,
            *[self.x] * (contrast.on_treated and not contrast.treatment.discrete),
        ]:
            message = (
                f"Rows give no effect at one value of the number {quoted(exact[0])}. Give a range "
                "in `given`, ask about everyone, or ask the model alone."
            )
            raise InvalidInput(
                "unsupported_option",
                message,
                node=exact[0],
                option="given" if contrast.numbers else "population",
            )
        if (lacking := ~rows.observed([self.x, *contrast.given])).any():
            message = (
                f"{counted(lacking.sum(), 'row')} without {listing([self.x, *contrast.given])} "
                "were left out. That biases the effect if they differ from the others."
            )
            self.warnings.append(Notice("rows_dropped", message, column=self.x))
        shares = contrast.membership(rows) * ~lacking
        if not shares.any():
            raise InvalidInput("no_rows", "No row is in the subgroup.", option="given")
        return rows.weighted(rows.row_weights * shares).take(shares > 0)
