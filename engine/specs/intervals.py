"""The last part of a fit, which validation's folds are spared: the posterior for intervals."""

from engine.data import Source
from engine.learn.bins import in_layout
from engine.learn.posterior.earlier_rows import EarlierRows
from engine.learn.posterior.fitted import Evidence, with_posterior
from engine.learn.task import Fitted, Task
from engine.network import Network
from engine.specs.base import FitInputs, FitSpec, Prepared
from engine.steps import Steps


def with_intervals(
    spec: FitSpec, inputs: FitInputs, prepared: Prepared, fitted: Fitted
) -> Steps[Network]:
    task, network, filling = prepared.task, fitted.network, fitted.filling
    source: Source = prepared.source
    if prepared.source.layout.variables != network.layout.variables:
        source = in_layout(source, network.layout)
    estimated: frozenset[str] = frozenset()
    if filling is not None:
        estimated = prepared.source.incomplete if filling.every_row else frozenset(network.nodes)
        estimated |= {
            own.name for own, number in network.layout.companions if number.name in estimated
        }
    base = inputs.base.network.cpds if inputs.base else {}
    earlier = EarlierRows(base, task.earlier)
    evidence = Evidence(
        source, filling, estimated, earlier, _doubtful_priors(task), task.most_bytes
    )
    inherited = any(cpd.uncertainty for cpd in base.values())
    reference = spec.intervals is True or spec.intervals_without_prior or bool(filling) or inherited
    return with_posterior(network, evidence, spec.intervals, reference)


def _doubtful_priors(task: Task) -> frozenset[str]:
    if task.prior is None or task.prior.kind != "graph":
        return frozenset()
    experts = (node.cpd for node in task.nodes if node.cpd and not node.options.fixed)
    return frozenset(
        cpd.name
        for cpd in experts
        if cpd.has_expected_counts and cpd.table and cpd.table.alpha is not None
    )
