"""A fitted network with the posterior that its observed cells support.

The joint posterior is worked out if that costs little beside the fit. Otherwise each node is
credited with the rows that show its whole family, which errs on the wide side.
"""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any, Literal

import numpy as np

from engine.cluster import over_parts
from engine.cpd.posterior.chart import Chart
from engine.cpd.posterior.uncertainty import Uncertainty
from engine.data import Source
from engine.inference.exact.planning import added
from engine.learn.posterior.earlier_rows import EarlierRows
from engine.learn.posterior.hidden_rows import HiddenRows, work_of_a_call
from engine.learn.posterior.joint import chart_of, inherited_posterior, joint_posterior
from engine.learn.task import Families, Filling, Task, summarised
from engine.network import Network
from engine.steps import Progress, Steps, in_phase, unless_out_of_time

MOST_JOINT_PARAMETERS = 2000
"""Their covariance is stored: up to 21 MB of text."""

_SPARE_WORK = 5e8
"""About a quarter of a second. A fit that was cut short gets a fifth of it."""
_FEWEST_STEPS, _MOST_STEPS = 10, 200
_MOST_FOR_A_PASS = 20
"""Parameters. Past that, the rows are not even looked at for what they would cost."""

Wanted = bool | Literal["auto"]
Charts = Mapping[str, Chart[Any]]


@dataclass(frozen=True, eq=False)
class Evidence:
    """What a network was fitted on.

    filling: how the fit went about missing cells, or None if it counted only observed ones.
    estimated: the variables whose cells it did not simply count.
    doubtful_priors: the nodes whose prior is made of another fit's expected counts.
    """

    source: Source
    filling: Filling | None
    estimated: frozenset[str]
    earlier: EarlierRows
    doubtful_priors: frozenset[str]
    most_bytes: int


def with_posterior(
    network: Network, evidence: Evidence, wanted: Wanted, reference: bool
) -> Steps[Network]:
    """reference: a CPD that was fitted without a prior gets intervals too."""
    free = {name: c for name, c in network.cpds.items() if not network.nodes[name].options.fixed}
    lacking, inherited = evidence.estimated, evidence.earlier.expected
    expected = [n for n, c in free.items() if n in inherited or lacking & {*c.member_names}]
    charted = {n for n, c in free.items() if c.chart_type and c.statistics is not None}

    found = {n: Uncertainty() for n in expected if n in charted or free[n].has_posterior}
    names = [name for name in expected if name in charted]
    if any(cpd.chart is None for cpd in inherited.values()):
        # The unknown share spreads through missing cells, but not through complete rows.
        names = [n for n in names if not lacking and inherited[n].chart]
    if wanted is not False and names:
        families = Task(list(network.nodes.values())).families
        steps = _posterior(network, {name: families[name] for name in names}, evidence, wanted)
        found |= yield from in_phase(steps, "intervals")
    if reference and wanted is not False:
        plain = (n for n in free if n in charted and n not in found and not free[n].has_posterior)
        found |= {name: Uncertainty(free[name].statistics, expected=False) for name in plain}
    found |= dict.fromkeys(evidence.doubtful_priors, Uncertainty())
    return network.with_cpds({n: replace(free[n], uncertainty=own) for n, own in found.items()})


def _posterior(
    network: Network, families: Families, evidence: Evidence, wanted: Wanted
) -> Steps[dict[str, Uncertainty]]:
    charts = {n: chart_of(network.cpds[n], network.cpds[n].statistics) for n in families}
    # A node with one state has nothing to be unsure of.
    found = {name: Uncertainty(own.statistics) for name, own in charts.items() if not own.size}
    charts = {name: own for name, own in charts.items() if own.size}
    families, filling = {name: families[name] for name in charts}, evidence.filling
    inherited = evidence.earlier.expected
    grown = any(inherited[n].members != network.cpds[n].members for n in charts if n in inherited)
    if charts and not grown and sum(c.size for c in charts.values()) <= MOST_JOINT_PARAMETERS:
        if filling is None:
            return found | inherited_posterior(network, charts, evidence.earlier)
        if affordable := _affordable(network, families, charts, evidence, wanted):
            steps = joint_posterior(network, affordable[0], evidence.earlier, affordable[1])
            if joint := (yield from unless_out_of_time(steps)):
                return found | joint
    unfinished = filling and not filling.converged
    if not charts or (unfinished and (inherited or (yield Progress(0)))):
        return found
    return found | _from_whole_families(families, charts, evidence)


def _affordable(
    network: Network, families: Families, charts: Charts, evidence: Evidence, wanted: Wanted
) -> tuple[HiddenRows, int] | None:
    """The rows for a joint posterior, and the steps of EM that it may take."""
    assert evidence.filling is not None
    passes, converged, _ = evidence.filling
    spare = np.inf if wanted is True else _SPARE_WORK / (1 if converged else 5)
    parameters = sum(chart.size for chart in charts.values())
    if parameters > _MOST_FOR_A_PASS * passes and parameters * work_of_a_call(network) > spare:
        return None
    if (rows := HiddenRows.of(network, families, evidence.source, evidence.most_bytes)) is None:
        return None
    a_pass = max(rows.work_of_a_pass(network), 1.0)
    work = parameters**3 + sum(
        (chart.shape[1] + 1) * rows.work_by_configuration(network, chart.cpd)
        for chart in charts.values()
    )
    steps = (max(spare, passes * a_pass) - work) / a_pass
    return (rows, int(min(steps, _MOST_STEPS))) if steps >= _FEWEST_STEPS else None


def _from_whole_families(
    families: Families, charts: Charts, evidence: Evidence
) -> dict[str, Uncertainty]:
    """Each CPD's statistics, thinned to the weight of the rows that show its whole family.

    With m earlier rows that are c times too noisy, and n such new ones, that weight is
    (m + n)² / (c m + n). A fit that did not converge is off centre, so those rows' own statistics
    are taken instead.
    """
    found, source, earlier, seen = {}, evidence.source, evidence.earlier, None
    if evidence.filling:
        for part in over_parts(lambda at: summarised(families, source[at]), len(source)):
            seen = added(seen, part)
        if seen and not evidence.filling.converged:
            return {
                name: Uncertainty(own, conservative=True)
                for name, own in earlier.added_to(seen).items()
                if charts[name].rows_of(own).any()
            }
    for name, chart in charts.items():
        counted = chart.rows_of(chart.statistics)
        old = chart.rows_of(earlier.statistics[name]) if name in earlier.statistics else 0 * counted
        new = chart.rows_of(seen[name]) if seen else np.maximum(counted - old, 0)
        if (old + new).any():
            worth = (old + new) ** 2 / np.maximum(earlier.inflation(chart.cpd) * old + new, 1e-300)
            shares = np.minimum(worth / np.maximum(counted, 1e-300), 1.0)
            found[name] = Uncertainty(chart.thinned(chart.statistics, shares), conservative=True)
    return found
