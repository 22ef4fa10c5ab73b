"""MLE and Bayesian fits of a dynamic network: the usual ones, on each step beside its past."""

import math
from collections.abc import Mapping

import numpy as np

from engine.cpd.base import CPD
from engine.data import Batch, Source
from engine.errors import InvalidInput, Notice, counted
from engine.inference.exact.ordering import NotExact
from engine.inference.exact.planning import Statistics
from engine.learn import complete
from engine.learn.likelihood import likelihood_notices, weighted_sum
from engine.learn.task import Fitted, Task, assumptions, estimated
from engine.network import Network
from engine.series.inference.answers import MERGED, Evidence
from engine.series.learning.families import KeyedNetwork, TiedFamilies
from engine.series.windows import lagged, positions_of, window_of
from engine.steps import Progress, Steps

APPROXIMATE = Notice("approximate", f"The log-likelihood is approximate. {MERGED}")


def fit_by_counting(
    task: Task, source: Source, missing: complete.Missing = "available"
) -> Steps[Fitted]:
    complete.check(task)
    mechanisms, whole = TiedFamilies(task, steps := source[0]), _whole_windows(task, source[0])
    rows, weight = mechanisms.used()
    if missing == "drop":
        if not (rows := int(whole.sum())):
            message = "No step is complete together with its past. The method `em` uses every cell."
            raise InvalidInput("no_usable_rows", message, option="method")
        weight = float(steps.row_weights[whole].sum())
    statistics = mechanisms.statistics(steps, whole | (missing != "drop"))
    yield Progress(1, phase="counting")
    cpds = estimated(mechanisms.free, statistics) | mechanisms.pooled_cpds(steps)
    network = KeyedNetwork.of_task(task, cpds)
    notices = mechanisms.notices(network, assumptions(mechanisms.free, network, statistics))
    penalised = {key: own.unpenalised() for key, own in mechanisms.free.items() if own.penalised}
    networks = [network, *[network.with_cpds(estimated(penalised, statistics))] * bool(penalised)]
    if missing == "drop" or whole.all():
        logs = [log_likelihood_from(mechanisms, own.cpds, statistics) for own in networks]
    else:
        logs = [_summed_out(own, steps, task.most_bytes, notices) for own in networks]
    if not whole.all():
        notices.insert(0, _missing_notice(int((~whole).sum()), steps.rows, missing))
    notices += likelihood_notices(logs[0])
    return Fitted(network.plain(), logs[0], max(logs), rows, weight, task.prior, notices=notices)


def log_likelihood_from(
    mechanisms: TiedFamilies, cpds: Mapping[str, CPD], statistics: Statistics
) -> float:
    return sum(own.log_likelihood(cpds[k], statistics[k]) for k, own in mechanisms.every.items())


def _whole_windows(task: Task, steps: Batch) -> np.ndarray:
    whole = np.ones(steps.rows, np.bool_)
    for cell in (own for own in window_of(task.nodes) if own.node in steps.incomplete):
        whole &= ~lagged(steps, [cell]).missing(cell.name) | (positions_of(steps) < cell.lag)
    return whole


def _summed_out(network: Network, steps: Batch, most_bytes: int, notices: list[Notice]) -> float:
    try:
        sweep = Evidence(network, steps, most_bytes).sweep(pruned=True)
    except NotExact:
        return math.nan
    notices += [APPROXIMATE] * (sweep.merged and APPROXIMATE not in notices)
    return weighted_sum(sweep.logs, steps.row_weights)


def _missing_notice(lacking: int, steps: int, missing: complete.Missing) -> Notice:
    code, outcome = "missing_cells", "Each node used the steps that show it and its parents"
    if missing == "drop":
        code, outcome = "rows_dropped", "They were dropped"
    message = (
        f"{lacking:,} of {counted(steps, 'step')} had a missing cell, or a lagged parent that is "
        f"one. {outcome}. This can bias the fit; the method `em` uses every cell."
    )
    return Notice(code, message, option="method")
