"""A dataset as a fit reads it: with its sampling weights rescaled, and its experiments marked."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from engine.datasets.coding import CodedDataset
from engine.specs.interventions import Design
from engine.specs.weighting import Rescaling


class TrainingRows(CodedDataset):
    """experiments: the column that says what was done, alone, and what its states mean.

    guessed_states: as in `Training`.
    """

    def __init__(
        self,
        *coding: Any,
        rescaling: Rescaling | None = None,
        experiments: tuple[CodedDataset, Design] | None = None,
        guessed_states: Sequence[str] = (),
    ) -> None:
        super().__init__(*coding)
        self.rescaling, self._experiments = rescaling, experiments
        self.guessed_states = guessed_states

    def __getitem__(self, part: Any) -> Any:
        batch = super().__getitem__(part)
        if (rescaling := self.rescaling) is not None:
            weights = batch.row_weights / rescaling.greatest * rescaling.factor
            batch = replace(batch, weights=weights, sampling=True)
        if self._experiments is not None:
            column, design = self._experiments
            batch = replace(batch, regimes=design.regimes(column[part].codes[0]))
        return batch
