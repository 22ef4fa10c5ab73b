"""A search among transformed numbers."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from engine.cpd.base import Node
from engine.cpd.options import NodeOptions
from engine.data import Batch, Layout, Mapped, Source
from engine.errors import InvalidInput
from engine.learn.bins import in_layout
from engine.learn.complete import fit_complete
from engine.learn.iterative.em import fit_em
from engine.learn.task import Fitted, Learner, Task
from engine.learn.transforming import (
    column_of,
    ignored_parents,
    learned,
    raw_layout,
    rows_for_transforms,
    with_rare_zeros,
    with_transforms,
)
from engine.steps import Steps, in_phase
from engine.structure.learner import Learned, StructureLearner
from engine.transforms.fitting import Column, Kind
from engine.transforms.transform import Transform


@dataclass(frozen=True)
class TransformedSearch:
    """The graph is found on scores, and then fitted with companions for the point masses.

    While searching, a column with point masses is its normal scores, ties sharing theirs.
    """

    search: StructureLearner
    kinds: Mapping[str, Kind]

    def __call__(self, task: Task, source: Source) -> Steps[Learned]:
        rows = rows_for_transforms(source, task.seed)
        transforms = {v.name: v.transform for v in task.layout.variables if v.transform}
        for name, kind in self.kinds.items():
            if (own := learned(column_of(rows, name, kind), kind)) is not None:
                transforms[name] = with_rare_zeros(own, source, name)
        scales = {
            name: Column.of(rows.column(name), rows.row_weights, "none").quantile()
            if own.masses
            else own
            for name, own in transforms.items()
        }
        layout = raw_layout(task.layout)
        plain = [replace(node, variable=layout.by_name[node.name]) for node in task.nodes]
        scores = Mapped(source, partial(_on_scores, layout, scales))
        found = yield from self.search(replace(task, nodes=plain), scores)

        asked = {node.name: node.options for node in plain}
        linked = [
            replace(node, cpd=None, options=_with_prior_of(node))
            for node in found.network.nodes.values()
        ]
        final = replace(task, nodes=with_transforms(linked, transforms))
        fitted = yield from in_phase(self._fit(final, in_layout(source, final.layout)), "fitting")
        network = fitted.network.with_options(asked)
        doubts = ignored_parents(final.nodes, rows.select(final.layout).with_companions())
        # A value that most rows have is a point mass by now.
        told = (n for n in found.notices if n.code != "mostly_one_value" or n.column not in scales)
        notices = list(dict.fromkeys([*told, *fitted.notices, *doubts]))
        of_search: dict[str, Any] = {"trace": found.trace, "stopped": found.stopped, "runs": ()}
        of_search |= {"network": network, "notices": notices}
        return replace(found, **fitted.common_fields | of_search)

    def _fit(self, task: Task, source: Source) -> Steps[Fitted]:
        around = self.search.around or (lambda learner: learner)
        if any(batch.incomplete for batch in source):
            try:
                return (yield from around(fit_em)(task, source))
            except InvalidInput:  # The graph is too wide for exact inference.
                pass
        counting: Learner = partial(fit_complete, advise_em=False)
        return (yield from around(counting)(task, source))


def _with_prior_of(node: Node) -> NodeOptions:
    """The search's fit pools a node that has thin configurations."""
    pooled = getattr(node.cpd, "prior", None) == "pooled"
    return node.options.model_copy(update={"prior": "pooled"}) if pooled else node.options


def _on_scores(layout: Layout, scales: Mapping[str, Transform], batch: Batch) -> Batch:
    batch = batch.select(layout)
    for name, transform in scales.items():
        column = batch.column(name)
        column[:] = np.where(np.isnan(column), np.nan, transform.continuous_score(column)[0])
    return batch
