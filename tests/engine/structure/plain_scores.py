"""Each score straight from its definition, and the best graph by trying every ordering."""

import math
from collections import Counter, defaultdict
from functools import cache
from itertools import combinations, permutations

import numpy as np
from scipy.special import multigammaln


def local_score(batch, child, parents, score, ess=1.0, intervened=None):
    weights = batch.row_weights * ~(intervened or {}).get(child, np.zeros(batch.rows, bool))
    if score == "bge":
        return _evidence(batch, [*parents, child], weights) - _evidence(batch, parents, weights)
    variables = batch.layout.by_name
    discrete = [parent for parent in parents if variables[parent].discrete]
    groups = defaultdict(list)
    for row in np.flatnonzero(weights):
        groups[tuple(batch.column(parent)[row] for parent in discrete)].append(row)
    q, r = math.prod(variables[parent].size for parent in discrete), variables[child].size
    column, total = batch.column(child), weights.sum()

    if not variables[child].discrete:
        slopes = [batch.column(parent) for parent in parents if parent not in discrete]
        design = np.column_stack([np.ones(batch.rows), *slopes])
        fit = sum(_regression(design[at], column[at], weights[at]) for at in groups.values())
        parameters = q * (len(slopes) + 2)
    else:
        tables = [np.bincount(column[at], weights[at], r) for at in groups.values()]
        if score in ("k2", "bdeu"):
            alpha = 1.0 if score == "k2" else ess / (q * r)
            return sum(_dirichlet(counts, alpha) for counts in tables)
        fit = sum(n * math.log(n / counts.sum()) for counts in tables for n in counts if n)
        parameters = q * (r - 1)
    if score == "qnml":
        return fit - plain_regret(round(total), q * r) + plain_regret(round(total), q)
    bic = fit - parameters / 2 * math.log(batch.total_weight)
    return {"bic": bic, "mdl": bic / math.log(2), "aic": fit - parameters}[score]


def _dirichlet(counts, alpha):
    prior = alpha * len(counts)
    cells = sum(math.lgamma(n + alpha) - math.lgamma(alpha) for n in counts)
    return cells + math.lgamma(prior) - math.lgamma(prior + counts.sum())


def _regression(design, target, weights):
    root = np.sqrt(weights)
    coefficients = np.linalg.lstsq(design * root[:, None], target * root)[0]
    variance = np.average((target - design @ coefficients) ** 2, weights=weights)
    return -weights.sum() / 2 * (math.log(2 * math.pi * variance) + 1)


def _evidence(batch, names, weights):
    """The normal-Wishart marginal likelihood of some columns, as in Kuipers, Moffa & Heckerman."""
    if not names:
        return 0.0
    rows, size = weights.sum(), len(names)
    table = np.column_stack([batch.column(name) for name in names])
    centred = table - np.average(table, 0, weights)
    prior = np.average(centred**2, 0, weights) / 2
    posterior = np.diag(prior) + centred.T @ (centred * weights[:, None])
    freedom = size + 2
    return (
        -size / 2 * (math.log(rows + 1) + rows * math.log(math.pi))
        + multigammaln((rows + freedom) / 2, size)
        - multigammaln(freedom / 2, size)
        + freedom / 2 * np.log(prior).sum()
        - (rows + freedom) / 2 * np.linalg.slogdet(posterior)[1]
    )


@cache
def plain_regret(rows, cells):
    """By Kontkanen and Myllymäki's recurrence C(K + 2) = C(K + 1) + N / K × C(K)."""
    if cells == 1:
        return 0.0
    terms = [
        math.lgamma(rows + 1)
        + sum(n * math.log(n / rows) - math.lgamma(n + 1) for n in (heads, rows - heads) if n)
        for heads in range(rows + 1)
    ]
    before, last = 0.0, np.logaddexp.reduce(terms)
    for size in range(1, cells - 1):
        before, last = last, np.logaddexp(last, before + math.log(rows / size))
    return float(last)


def best_by_enumeration(batch, score, permits=lambda child, parents: True, intervened=None):
    """The top score of any graph whose families `permits` accepts."""
    variables = batch.layout.by_name
    families = defaultdict(dict)
    for child, variable in variables.items():
        others = [n for n, v in variables.items() if n != child and v.discrete >= variable.discrete]
        for parents in (p for size in range(len(others) + 1) for p in combinations(others, size)):
            if permits(child, set(parents)):
                local = local_score(batch, child, parents, score, intervened=intervened)
                families[child][frozenset(parents)] = local

    @cache
    def best(child, earlier):
        return max((s for p, s in families[child].items() if p <= earlier), default=-math.inf)

    return max(
        sum(best(child, frozenset(ordering[:at])) for at, child in enumerate(ordering))
        for ordering in permutations(variables)
    )


def table_fit(configurations, states, weights, size, alpha):
    """The fit of `engine.kernels.scoring.cells`, from each row's configuration and state."""
    tables = defaultdict(Counter)
    for configuration, state, weight in zip(configurations, states, weights, strict=True):
        tables[configuration][state] += weight
    counts = [np.array([table[state] for state in range(size)]) for table in tables.values()]
    if alpha:
        return sum(_dirichlet(row, alpha) for row in counts)
    return sum(n * math.log(n / row.sum()) for row in counts for n in row if n)
