"""The last part of a fit, which validation's folds are spared: the posterior for intervals."""

from dataclasses import replace

from engine.cpd.posterior.uncertainty import Uncertainty
from engine.data import Batch, Source
from engine.learn.bins import in_layout
from engine.learn.posterior.earlier_rows import EarlierRows
from engine.learn.posterior.fitted import Evidence, with_posterior
from engine.learn.task import Fitted, Task
from engine.network import Network
from engine.series.learning.families import KeyedNetwork
from engine.specs.base import FitInputs, FitSpec, Prepared
from engine.steps import Steps


def with_intervals(
    spec: FitSpec, inputs: FitInputs, prepared: Prepared, fitted: Fitted
) -> Steps[Network]:
    task, network, filling = prepared.task, fitted.network, fitted.filling
    if prepared.series:
        return with_series_intervals(spec, inputs, prepared.series.steps, fitted)
    source: Source = prepared.source
    if prepared.source.layout.variables != network.layout.variables:
        source = in_layout(source, network.layout)
    estimated: frozenset[str] = frozenset()
    if filling is not None:
        estimated = prepared.source.incomplete if filling.every_row else network.names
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


def with_series_intervals(
    spec: FitSpec, inputs: FitInputs, steps: Batch, fitted: Fitted
) -> Steps[Network]:
    """A CPD has intervals if its statistics count observed cells alone."""
    yield from ()
    network = KeyedNetwork.of_network(fitted.network)
    guessed = (
        (steps.incomplete | (network.nodes.keys() - steps.layout.by_name.keys()))
        if fitted.filling
        else set()
    )
    before = KeyedNetwork.of_network(inputs.base.network).cpds if inputs.base else {}
    reference = spec.intervals is True or (
        spec.intervals_without_prior and spec.intervals is not False
    )
    changed = {}
    for key, cpd in network.cpds.items():
        if network.nodes[cpd.name].options.fixed or cpd.statistics is None:
            continue
        if (key in before and before[key].has_expected_counts) or any(
            own.node in guessed for own in cpd.members
        ):
            changed[key] = replace(cpd, uncertainty=Uncertainty())
        elif reference and key == cpd.name and cpd.chart_type and not cpd.has_posterior:
            changed[key] = replace(cpd, uncertainty=Uncertainty(cpd.statistics, expected=False))
    return network.with_cpds(changed).plain()


def _doubtful_priors(task: Task) -> frozenset[str]:
    if task.prior is None or task.prior.kind != "graph":
        return frozenset()
    experts = (node.cpd for node in task.nodes if node.cpd and not node.options.fixed)
    return frozenset(
        cpd.name
        for cpd in experts
        if cpd.has_expected_counts and cpd.table and cpd.table.alpha is not None
    )
