"""A reference as the text that a report holds."""

import math
from collections.abc import Collection, Mapping
from typing import Annotated, Literal, Self

import numpy as np
from pydantic import Field, model_validator

from engine.cost import Cost, afford, checkpoint
from engine.drift.counts import Counts, DriftCounts
from engine.drift.design import DriftDesign
from engine.drift.grids import ColumnGrid, Frozen
from engine.drift.mechanisms import GROWTH, MOST_CELLS, MOST_GROUPS, Mechanism
from engine.drift.reference import Reference
from engine.errors import InvalidInput

_Sum = Annotated[float, Field(ge=0, allow_inf_nan=False)]
_Factor = Annotated[float, Field(ge=1, allow_inf_nan=False)]


class _Counts(Frozen):
    """Of the cells that are not empty. squares: left out where they equal `weights`."""

    cells: list[Annotated[int, Field(ge=0)]]
    weights: list[_Sum]
    squares: list[_Sum] | None = None
    persistence: tuple[_Factor, _Factor] = 1.0, 1.0

    @classmethod
    def of(cls, counts: Counts) -> Self:
        cells = np.flatnonzero(counts.weights)
        weights, squares = counts.weights[cells].tolist(), counts.squares[cells].tolist()
        return cls(
            cells=cells.tolist(),
            weights=weights,
            squares=None if squares == weights else squares,
            persistence=counts.persistence,
        )

    def counts(self, size: int) -> Counts:
        found = np.zeros((2, size))
        found[:, self.cells] = self.weights, self.squares or self.weights
        return Counts(found[0], found[1], self.persistence)


class _Document(Frozen):
    format: Literal[1]
    design: DriftDesign
    columns: dict[str, _Counts]
    mechanisms: dict[str, _Counts]

    @model_validator(mode="after")
    def _fits_together(self) -> Self:
        """A saved model may have been changed by hand, and the kernels check no index."""
        grids = self.design.by_name
        cells = sum(math.prod(own.axes(grids)) for own in self.design.mechanisms)
        afford(Cost(5e-8 * cells, 100 * cells), "Give `reference` rows.")
        if any(bool(grid.states) == (len(grid.cuts) > 1) for grid in grids.values()):
            raise ValueError("a grid has neither states nor a range")
        if not all(_is_sound(own, grids) for own in self.design.mechanisms):
            raise ValueError("a mechanism does not fit its grids")
        return self


def _is_sound(own: Mechanism, grids: Mapping[str, ColumnGrid]) -> bool:
    checkpoint()
    if math.prod(own.axes(grids)) > GROWTH * MOST_CELLS:
        return False
    if (regression := own.regression) is None:
        return not (own.score_cuts or own.residual_cuts)
    groups = math.prod(grids[name].size for name in own.groups)
    return (
        groups <= GROWTH * MOST_GROUPS
        and (groups == 1 or not any(grids[term.column].states for term in regression.terms))
        and np.shape(regression.coefficients)[:2] == (groups, len(own.score_cuts))
        and len(regression.residuals) == groups * bool(own.residual_cuts)
        and bool(own.residual_cuts) != bool(grids[own.node].states)
        and all(len(tables) == len(own.score_cuts) for tables in regression.pieces(grids))
    )


def dumps(reference: Reference) -> str:
    columns, mechanisms = ({n: _Counts.of(c) for n, c in own.items()} for own in reference.tally)
    document = _Document.model_construct(
        format=1, design=reference.design, columns=columns, mechanisms=mechanisms
    )
    return document.model_dump_json(exclude_defaults=True)


def loads(text: str) -> Reference:
    try:
        document = _Document.model_validate_json(text)
        design, grids = document.design, document.design.by_name
        columns = {n: document.columns[n].counts(grids[n].size + 1) for n in design.columns}
        mechanisms = {
            own.node: document.mechanisms[own.node].counts(math.prod(own.axes(grids)))
            for own in design.mechanisms
            if own.given
        }
    except (ValueError, LookupError) as error:
        message = "The model's `reference` is damaged. Give `reference` rows, or fit it again."
        raise InvalidInput("invalid_reference", message, option="reference") from error
    return Reference(design, DriftCounts(columns, mechanisms))


def after_edit(
    reference: str | None,
    renamed_nodes: Mapping[str, str],
    renamed_states: Mapping[str, Mapping[str, str]],
    touched: Collection[str],
    restated: Collection[str],
) -> str | None:
    """What still holds, under the new names. Every argument has the nodes' old ones.

    touched: those with another CPD. restated: those with other states, or that are gone.
    """
    if reference is None:
        return None
    design, tally = loads(reference)
    grids: dict[str, ColumnGrid] = {}
    for grid in (own for own in design.grids if own.node not in restated):
        labels = renamed_states.get(grid.node, {})
        grids[grid.name] = ColumnGrid(
            **grid.model_dump()
            | {"node": renamed_nodes.get(grid.node, grid.node)}
            | {"states": [labels.get(state, state) for state in grid.states]}
        )
    names = {old: grid.name for old, grid in grids.items()}
    if not (columns := [name for name in design.columns if name in names]):
        return None
    kept = [
        own
        for own in design.mechanisms
        if own.node not in touched and names.keys() >= {own.node, *own.given}
    ]
    design = DriftDesign(
        grids=tuple(grids.values()),
        columns=tuple(names[name] for name in columns),
        mechanisms=tuple(_renamed(own, names) for own in kept),
    )
    tally = DriftCounts(
        {names[name]: tally.columns[name] for name in columns},
        {names[own.node]: tally.mechanisms[own.node] for own in kept if own.given},
    )
    return dumps(Reference(design, tally))


def _renamed(mechanism: Mechanism, names: Mapping[str, str]) -> Mechanism:
    fields = mechanism.model_dump()
    for term in fields["regression"]["terms"] if mechanism.regression else ():
        term["column"] = names[term["column"]]
    groups = [names[name] for name in mechanism.groups]
    return Mechanism(**fields | {"node": names[mechanism.node], "groups": groups})
