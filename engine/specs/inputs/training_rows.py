"""A dataset as a fit reads it: with its sampling weights rescaled, and its experiments marked."""

from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from engine.arrays import Flags
from engine.data import Batch
from engine.data.encoder import RawCell
from engine.datasets.coding import Choice, CodedDataset
from engine.errors import InvalidInput, Notice, counted
from engine.reports.series import SeriesReport
from engine.specs.inputs.interventions import ExperimentDesign
from engine.specs.inputs.weighting import Rescaling, WeightSummary, to_effective_size
from engine.timing.options import Timing

RowsUsed = Callable[[Batch], Flags]


class Series(NamedTuple):
    """A dataset's rows as steps, how they were placed, and what a version says of them."""

    steps: Batch
    timing: Timing
    report: SeriesReport


class TrainingRows(CodedDataset):
    """The batches that a learner reads.

    experiments: the column that says what was done, alone, and what its states mean.

    guessed_states: as in `Training`. series: if the fit has `time`.
    """

    def __init__(
        self,
        *coding: Any,
        experiments: tuple[CodedDataset, ExperimentDesign] | None = None,
        guessed_states: Sequence[str] = (),
    ) -> None:
        super().__init__(*coding)
        self._experiments, self.guessed_states = experiments, guessed_states
        self.rescaling: Rescaling | None = None
        self.series: Series | None = None
        self._observations_only = False

    def leave_out_experiments(self) -> Notice:
        """Take the weight from the rows in which anything was set."""
        observed = left_out = 0
        for batch in self:
            weighted = batch.row_weights > 0
            was_set = batch.regimes.experimental if batch.regimes else np.False_
            observed += int((weighted & ~was_set).sum())
            left_out += int((weighted & was_set).sum())
        self._observations_only = True
        if not observed:
            message = (
                "Every row is from an experiment, and this method learns from observations. Use "
                "`structure`, or state a graph."
            )
            raise InvalidInput("no_usable_rows", message, option="interventions")
        message = (
            f"{counted(left_out, 'row')} from experiments were left out: this "
            "model's edges are no causes, so it describes only what is observed."
        )
        return Notice("experiments_left_out", message, option="interventions")

    def rescale(self, used: RowsUsed | None, earlier_weight: float, earlier_scale: float) -> None:
        """Take the weights for sampling weights. Only the rows that the fit uses are evidence."""
        weights = WeightSummary.of(b.row_weights[used(b) if used else slice(None)] for b in self)
        if weights.rows:
            self.rescaling = to_effective_size(weights, earlier_weight, earlier_scale)

    @property
    def incomplete(self) -> frozenset[str]:
        found = super().incomplete
        return found - {
            own.name for own, number in self.layout.companions if number.name not in found
        }

    @property
    def has_gaps(self) -> bool:
        """Skipped steps are gaps too, and the calendar has none."""
        return bool(self.series.steps.incomplete if self.series else self.incomplete)

    def misfits(self, part: int, among: Collection[str] | None = None) -> Iterator[RawCell]:
        """A row without weight is no row, whatever it holds."""
        weights = None
        for cell in super().misfits(part, among):
            weights = self[part].row_weights if weights is None else weights
            if weights[cell.row] > 0:
                yield cell

    def part(self, number: int, choose: Choice | None = None) -> Batch:
        batch = super().part(number, choose).with_companions()
        if (rescaling := self.rescaling) is not None:
            weights = batch.row_weights / rescaling.greatest * rescaling.factor
            batch = replace(batch, weights=weights, sampling=True)
        if self._experiments is not None:
            column, design = self._experiments
            batch = replace(batch, regimes=design.regimes(column.part(number, choose).codes[0]))
        if self._observations_only and (regimes := batch.regimes):
            batch = replace(batch, weights=batch.row_weights * ~regimes.experimental, regimes=None)
        return batch
