"""A search and then a fit of the graph that it found, as one learner."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from engine.data import Batch, Source, concatenate
from engine.errors import InvalidInput, Notice, abridged
from engine.learn.complete import fit_complete, likelihoods
from engine.learn.iterative.em import fit_em
from engine.learn.task import Filling, Fitted, Learner, Task, assumptions, estimated
from engine.steps import Steps
from engine.structure.discover import Bootstrap, Discovery, discover
from engine.structure.incomplete.structural_em import Searched
from engine.structure.options import SearchOptions
from engine.structure.pooling import pooled_nodes, pooling_notice
from engine.structure.progress import Clock

_FROM_FILLED_ROWS = Notice(
    "fitted_on_filled_rows",
    "The parameters come from the rows as the search last filled them, not from EM run to its "
    "end, so `log_likelihood` and `bic` are estimates.",
)


@dataclass(frozen=True, eq=False, kw_only=True)
class Learned(Fitted):
    """`trace` and `stopped` are the search's."""

    discovery: Discovery


@dataclass(frozen=True)
class StructureLearner:
    """A `Learner` over the task's variables. The parents that its nodes have are passed over.

    around: wraps the final fit alone, as `with_chosen_strength` does.
    """

    options: SearchOptions
    resampling: Bootstrap | None = None
    around: Callable[[Learner], Learner] | None = None

    def __call__(self, task: Task, source: Source) -> Steps[Learned]:
        batch, nodes, clock = concatenate(source), task.nodes, Clock()
        regimes = batch.regimes
        intervened = {n: regimes.rows_setting(n) for n in regimes.names} if regimes else None
        rows = replace(batch, regimes=None)
        discovery = yield from discover(rows, self.options, intervened, self.resampling, clock)
        found, by_name = discovery.found, batch.layout.by_name
        linked = [
            replace(node, parents=tuple(by_name[p] for p in found.parents[node.name]), cpd=None)
            for node in nodes
        ]
        pooled = pooled_nodes(replace(task, nodes=linked), batch, discovery.searched.batch)
        final = replace(task, nodes=[pooled.get(node.name, node) for node in linked])
        fitted = yield from clock.run(self._fit(final, batch, discovery.searched, clock), "fitting")
        # The CPDs record the prior. On the nodes, it would hold for any later fit of this graph.
        asked = {node.name: node.options for node in nodes}
        network = fitted.network.with_options(asked)
        figures = fitted.common_fields
        figures |= {
            "network": network,
            "trace": found.trace,
            "stopped": "time_limit" if fitted.stopped == "time_limit" else found.stopped,
            "runs": (),
            "notices": [*found.notices, *abridged(map(pooling_notice, pooled)), *fitted.notices],
        }
        return Learned(**figures, discovery=discovery)

    def _fit(self, task: Task, batch: Batch, searched: Searched, clock: Clock) -> Steps[Fitted]:
        around = self.around or (lambda learner: learner)
        if not searched.filled:
            return (yield from around(fit_complete)(task, [batch]))
        counted = _counted(task, batch, searched)
        if clock.out_of_time:
            return counted
        started = replace(task, nodes=[counted.network.nodes[node.name] for node in task.nodes])
        try:
            return (yield from around(fit_em)(started, [batch]))
        except InvalidInput:  # The graph is too wide for exact inference.
            return counted


def _counted(task: Task, batch: Batch, searched: Searched) -> Fitted:
    """Each node from the search's complete rows, less those in which it was set."""
    rows, set_in = searched.batch.select(task.layout), searched.intervened
    statistics = {
        name: family.summarise(rows.take(~set_in[name]) if name in set_in else rows)
        for name, family in task.families.items()
    }
    network = task.network(estimated(task.families, statistics))
    own, best = likelihoods(task, network, statistics)
    return Fitted(
        network,
        own + searched.correction,
        best + searched.correction,
        int(np.count_nonzero(batch.row_weights)),
        batch.total_weight,
        task.prior,
        notices=[_FROM_FILLED_ROWS, *assumptions(task.families, network, statistics)],
        filling=Filling(0, True),
    )
