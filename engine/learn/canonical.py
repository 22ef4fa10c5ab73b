"""A fit in a coding that only the rows' content decides.

Random starts, draws and ties all follow the order of nodes and states. So a learner is given them
in an order that no column's place and no label's name decides, and its network is turned back.
"""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np
from pydantic import ValidationError

from engine.arrays import Ints
from engine.cpd.base import CPD, Node
from engine.cpd.registry import family_of
from engine.data import MISSING, Batch, Layout, Mapped, Source
from engine.data.cases import as_cases, state_ranks
from engine.learn.task import Fitted, Learner, Task, unusable
from engine.network import Network
from engine.steps import Steps
from engine.variables import Variable


@dataclass(frozen=True)
class CanonicalLearner:
    """A table that is too large for `as_cases` is fitted as it comes."""

    learner: Learner

    def __call__(self, task: Task, source: Source) -> Steps[Fitted]:
        if (cases := as_cases(source)) is source:
            return (yield from self.learner(task, source))
        own = task.layout.by_name
        ranks = {name: state_ranks(cases[0], name) for name in _free_to_reorder(task)}
        ranked = own | {
            name: Variable(name, tuple(own[name].states[at] for at in np.argsort(places)))
            for name, places in ranks.items()
        }
        nodes = [_over(node, ranked) for node in sorted(task.nodes, key=lambda node: node.name)]
        inner = replace(task, nodes=nodes)
        fitted = yield from self.learner(
            inner, Mapped(source, partial(_recoded, inner.layout, ranks))
        )
        found, back = fitted.network.nodes, {name: own[name] for name in ranks}
        names = dict.fromkeys([*own, *found])  # A learner may add nodes of its own.
        network = Network.unchecked(_over(found[name], back) for name in names)
        return replace(fitted, network=network)


def _free_to_reorder(task: Task) -> list[str]:
    kept: set[str] = set()
    for node in task.nodes:
        if not family_of(node).symmetric_in_states:
            kept.update(node.member_names)
        own = node.variable
        if (
            node.options.latent
            or node.options.missingness_of
            or own.binned
            or own.ordered
            or own.mass_of
        ):
            kept.add(node.name)
    return [variable.name for variable in task.layout.discrete if variable.name not in kept]


def _recoded(layout: Layout, ranks: Mapping[str, Ints], batch: Batch) -> Batch:
    batch = batch.select(layout)
    for name, places in ranks.items():
        batch.column(name)[:] = np.append(places, MISSING)[batch.column(name)]
    return batch


def _over(node: Node, variables: Mapping[str, Variable]) -> Node:
    """The same node, with its members' states in the order that `variables` gives."""
    *parents, variable = members = [variables.get(member.name, member) for member in node.members]
    if tuple(members) == node.members:
        return node
    moved = replace(node, variable=variable, parents=tuple(parents), cpd=None)
    return moved.with_cpd(node.cpd and _reordered(node.cpd, moved))


def _reordered(cpd: CPD, node: Node) -> CPD:
    if (arrays := cpd.stored_arrays) is None:
        document = cpd.for_reordering(node).document() | {
            "family": cpd.family,
            "parents": list(cpd.parent_names),
        }
        try:
            return cpd.from_document(node, cpd.document_type().model_validate(document), [])
        except ValidationError as error:
            raise unusable(node.name) from error
    cells = np.zeros(1, np.int64)
    for old, new in zip(cpd.members, node.members, strict=True):
        places = {state: at for at, state in enumerate(old.states)}
        cells = np.add.outer(cells * old.size, [places[state] for state in new.states]).ravel()
    moved: dict[str, Any] = {
        name: array.ravel()[cells].reshape(array.shape) for name, array in arrays.items()
    }
    return type(cpd)(node.variable, node.parents, **moved)
