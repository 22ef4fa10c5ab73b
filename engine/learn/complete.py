"""MLE and Bayesian fits in one pass: each node from the rows in which its family is observed."""

from collections.abc import Iterator
from typing import Literal, NamedTuple

import numpy as np

from engine.arrays import Flags
from engine.cluster import over_parts
from engine.data import Batch, Source
from engine.errors import InvalidInput, Notice, counted, listing, quoted
from engine.inference.exact.planning import Statistics, added
from engine.learn.likelihood import likelihood_notices, log_likelihood
from engine.learn.task import Fitted, Task, assumptions, estimated, summarised
from engine.network import Network
from engine.steps import Progress, Steps
from engine.threads import ordered_map

Missing = Literal["available", "drop"]


class _Tally(NamedTuple):
    """Rows with weight: all, the incomplete and the used ones. Then the weight of those used."""

    rows: int = 0
    incomplete: int = 0
    used: int = 0
    weight: float = 0.0


def check(task: Task) -> None:
    """Refuse nodes that can never be observed together with their parents."""
    if task.latent:
        raise InvalidInput(
            "latent_needs_em",
            f"No row shows the latent {listing(task.latent)}, so counting cannot fit this graph. "
            "Use the method `em` or `sgd`.",
            node=task.latent[0],
            option="method",
        )
    for node in task.nodes:
        if node.options.missingness_of in node.parent_names and not node.options.fixed:
            raise InvalidInput(
                "latent_needs_em",
                f"{quoted(node.name)} depends on the value whose absence it records, which no "
                "row shows when it is missing. Use the method `em` or `sgd`.",
                node=node.name,
                option="method",
            )


def fit_complete(
    task: Task, source: Source, missing: Missing = "available", advise_em: bool = True
) -> Steps[Fitted]:
    """advise_em: a warning of missing cells names EM as the way out."""
    check(task)

    def summarise(part: int) -> tuple[Statistics, _Tally]:
        batch, tally = _usable(task, source[part], missing)
        return summarised(task.every_family, batch), tally

    statistics, tally = None, _Tally()
    for step, (found, more) in enumerate(over_parts(summarise, len(source), ordered_map), 1):
        statistics = added(statistics, found)
        tally = _Tally._make(a + b for a, b in zip(tally, more, strict=True))
        yield Progress(step, phase="counting")
    if statistics is None or not tally.used:
        raise InvalidInput(
            "no_usable_rows",
            f"None of the {counted(tally.rows, 'row')} with weight is complete enough to be "
            "counted. The method `em` uses rows with missing cells.",
            option="method",
        )
    cpds = {}
    for step, (name, family) in enumerate(task.families.items(), 1):
        cpds[name] = family.estimate(statistics[name])
        yield Progress(step, phase="estimating")
    network = task.network(cpds)

    partial_rows = tally.incomplete and missing == "available"
    if partial_rows:
        own, best = yield from _marginal_likelihoods(task, network, statistics, source)
    else:
        own, best = likelihoods(task, network, statistics)
    notices = [
        *_missing_notices(tally, missing, advise_em),
        *assumptions(task.families, network, statistics),
        *likelihood_notices(own),
    ]
    whole = not partial_rows and not task.earlier and len(cpds) == len(task.nodes)
    figures = own, best, tally.used, tally.weight
    return Fitted(network, *figures, task.prior, notices=notices, from_whole_rows=whole)


def _marginal_likelihoods(
    task: Task, network: Network, statistics: Statistics, source: Source
) -> Steps[tuple[float, float]]:
    """The log-likelihood of `network`, and of the estimate from `statistics` without a prior."""
    own = yield from log_likelihood(network, source, task.most_bytes)
    penalised = {n: f.unpenalised() for n, f in task.families.items() if f.penalised}
    if not penalised or np.isnan(own):
        return own, own
    plain = network.with_cpds(estimated(penalised, statistics))
    best = yield from log_likelihood(plain, source, task.most_bytes)
    # With missing cells, an estimate from counts is no true maximum, and smoothing may do better.
    return own, max(best, own)


def likelihoods(task: Task, network: Network, statistics: Statistics) -> tuple[float, float]:
    own = best = 0.0
    for name, family in task.every_family.items():
        cpd = network.cpds[name]
        own += (term := family.log_likelihood(cpd, statistics[name]))
        penalised = family.penalised and name in task.families
        best += family.maximum_log_likelihood(cpd, statistics[name]) if penalised else term
    return own, best


def rows_counted(task: Task, missing: Missing, batch: Batch) -> Flags:
    if missing == "drop":
        return batch.observed(batch.incomplete)
    used = np.zeros(batch.rows, np.bool_)
    for node in task.nodes:
        used |= batch.observed(node.member_names)
    return used


def _usable(task: Task, batch: Batch, missing: Missing) -> tuple[Batch, _Tally]:
    if batch.weights is not None:
        batch = batch.take(batch.weights > 0)
    if not batch.incomplete:
        return batch, _Tally(batch.rows, 0, batch.rows, batch.total_weight)
    complete, used = batch.observed(batch.incomplete), rows_counted(task, missing, batch)
    weight = float(batch.row_weights[used].sum())
    tally = _Tally(batch.rows, batch.rows - int(complete.sum()), int(used.sum()), weight)
    return (batch.take(complete) if missing == "drop" else batch), tally


def _missing_notices(tally: _Tally, missing: Missing, advise_em: bool) -> Iterator[Notice]:
    if not tally.incomplete:
        return
    rows = f"{tally.incomplete:,} of {counted(tally.rows, 'row')}"
    if missing == "drop":
        code, what = "rows_dropped", f"{rows} had a missing cell and were dropped."
    else:
        code = "missing_cells"
        what = f"{rows} had a missing cell. Each node used the rows that show it and its parents."
    if advise_em:
        what += " This can bias the fit; the method `em` uses every cell."
    yield Notice(code, what, option="method" if advise_em else None)
