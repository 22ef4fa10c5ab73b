"""The last part of a fit, which validation's folds are spared: the posterior for intervals."""

from engine.learn.bins import in_layout
from engine.learn.posterior.earlier_rows import EarlierRows
from engine.learn.posterior.fitted import Evidence, with_posterior
from engine.learn.task import Fitted
from engine.network import Network
from engine.specs.base import FitInputs, FitSpec, Prepared
from engine.steps import Steps


def with_intervals(
    spec: FitSpec, inputs: FitInputs, prepared: Prepared, fitted: Fitted
) -> Steps[Network]:
    task, source, network = prepared.task, prepared.source, fitted.network
    base = inputs.base.network.cpds if inputs.base else {}
    experts = (
        family.node.cpd
        for family in task.families.values()
        if task.prior and task.prior.kind == "graph"
    )
    evidence = Evidence(
        source
        if source.layout.variables == network.layout.variables
        else in_layout(source, network.layout),
        fitted.filling,
        source.incomplete if fitted.filling else frozenset(),
        EarlierRows(base, task.earlier),
        frozenset(
            c.name
            for c in experts
            if c and c.has_expected_counts and c.table and c.table.alpha is not None
        ),
        task.most_bytes,
    )
    inherited = any(cpd.uncertainty for cpd in base.values())
    reference = spec.intervals is True or spec.intervals_without_prior or inherited
    return with_posterior(network, evidence, spec.intervals, reference)
