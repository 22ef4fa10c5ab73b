"""What the families that are normal on the scale of scores share."""

from collections.abc import Sequence
from typing import Protocol

import numpy as np

from engine.arrays import Flags, Floats
from engine.data import Batch
from engine.transforms.transform import MASS_SD
from engine.variables import Variable


class HasParents(Protocol):
    @property
    def variable(self) -> Variable: ...

    @property
    def parents(self) -> tuple[Variable, ...]: ...


def gate_of(node: HasParents) -> Variable | None:
    """The node's own companion, among its parents."""
    return next((parent for parent in node.parents if parent.mass_of == node.variable.name), None)


def scores_of(batch: Batch, numbers: Sequence[Variable]) -> Floats:
    """(numbers, N). One without a transform is its own score."""
    found = batch.values[batch.layout.slots_of(numbers)]
    for own, variable in zip(found, numbers, strict=True):
        if variable.transform:
            own[:] = variable.transform.score(own)[0]
    return found


def own_scores(node: HasParents, batch: Batch) -> tuple[Floats, Floats]:
    """As `Transform.score`. A value that contradicts its companion is impossible."""
    values, transform = batch.column(node.variable.name), node.variable.transform
    if transform is None:
        return values, np.zeros(batch.rows)
    z, logs = transform.score(values)
    if gate := gate_of(node):
        told, own = batch.column(gate.name), transform.mass_of(values)
        logs[(told != own) & (told >= 0) & (own >= 0)] = -np.inf
    return z, logs


def beside_masses(at_a_mass: Flags, sd: Floats) -> Floats:
    """A posterior tells a point mass by its narrowness, so nothing else may be as narrow."""
    return np.where(at_a_mass, MASS_SD, np.maximum(sd, 10 * MASS_SD))


def at_masses(node: HasParents, batch: Batch, mean: Floats, sd: Floats) -> tuple[Floats, Floats]:
    """The score's mean and sd, replaced in the rows whose companion says a point mass."""
    if (gate := gate_of(node)) is None:
        return mean, sd
    states = batch.column(gate.name)
    return np.where(states > 0, states - 1.0, mean), beside_masses(states > 0, sd)


def values_of(node: HasParents, batch: Batch, scores: Floats) -> Floats:
    """In the data's units. The node's companion must be filled in."""
    if (transform := node.variable.transform) is None:
        return scores
    gate = gate_of(node)
    return transform.value(scores, batch.column(gate.name).astype(np.int64) if gate else None)
