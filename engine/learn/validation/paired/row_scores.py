"""What one model scores on each row."""

from typing import NamedTuple

import numpy as np

from engine.arrays import CodedColumn, Flags, Floats, Ints
from engine.data import Batch
from engine.inference.answers import Method, infer
from engine.inference.overflow import numbered
from engine.learn.experiments import Planners, by_regime
from engine.learn.validation.errors import row_errors
from engine.learn.validation.evaluation import classify_labelled, predict_labelled
from engine.network import Network

_ERRORS = 4
MISSING, SHOWN, SET, APPROXIMATED = range(4)


class RowScores(NamedTuple):
    """Rows are the last axis of each.

    scored: the model could read the row. logs: its log-likelihood, if that was asked for.
    cells: (columns, N), how it took each cell: `MISSING`, `SHOWN`, `SET` or `APPROXIMATED`.
    predicted: it was scored on its target, whose code or number is `truth`.
    of_target: a class's probabilities and then ln p(truth), or a number's `row_errors`.
    """

    weights: Floats
    scored: Flags
    logs: Floats
    cells: CodedColumn
    predicted: Flags
    truth: Floats
    of_target: Floats

    @classmethod
    def blank(cls, batch: Batch, target: str | None, columns: list[str]) -> "RowScores":
        cells = np.empty((len(columns), batch.rows), np.int8)
        for own, name in zip(cells, columns, strict=True):
            was_set = batch.regimes.rows_setting(name) if batch.regimes else False
            own[:] = np.where(was_set, SET, np.where(batch.missing(name), MISSING, SHOWN))
        states = batch.layout.by_name[target].size if target else 0
        height = states + 1 if states else _ERRORS * bool(target)
        logs, truth = np.zeros((2, batch.rows))
        if target:
            truth[:] = batch.column(target)
        scored, predicted = np.zeros((2, batch.rows), np.bool_)
        of_target = np.zeros((height, batch.rows))
        return cls(batch.row_weights, scored, logs, cells, predicted, truth, of_target)

    @property
    def rows(self) -> int:
        return len(self.weights)

    def take(self, rows: slice | Ints | Flags) -> "RowScores":
        return RowScores(*(own[..., rows] for own in self))  # type: ignore[arg-type]


def score_rows(
    network: Network,
    planners: Planners,
    batch: Batch,
    places: Ints,
    target: str | None,
    method: Method,
    into: RowScores,
) -> None:
    """As `Evaluation.add`. places: of the batch's rows in `into`."""
    for regime in by_regime(batch) if batch.rows else ():
        own, rows = places[regime.rows], regime.batch
        asked = regime.mutilated(network), planners[regime], rows
        with numbered(own):
            answers = infer(*asked, method=method)
            into.scored[own], into.logs[own] = True, answers.log_evidence - regime.offsets
            if target is None or target in regime.stand_ins:
                continue
            into.predicted[labelled := own[~rows.missing(target)]] = True
            if not network.nodes[target].variable.discrete:
                for some, mean, posterior in predict_labelled(*asked, target, method):
                    errors = row_errors(mean, posterior, rows.column(target)[some])
                    into.of_target[:, own[some]] = errors
            elif found := classify_labelled(*asked, target, method, answers):
                into.of_target[:-1, labelled], into.of_target[-1, labelled] = found.p, found.log_p
