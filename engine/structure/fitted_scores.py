"""The scores of a fitted network's graph, from the statistics that its CPDs keep."""

import math
from typing import cast

import numpy as np
from scipy.special import gammaln

from engine.arrays import Floats
from engine.cpd.gaussian import Gaussian
from engine.cpd.moments import Moments
from engine.cpd.table import Table
from engine.learn.task import Fitted
from engine.structure.scores.qnml import regret


def scores_of(fitted: Fitted) -> dict[str, float]:
    """Those that apply: the marginal likelihoods need whole rows and a single family."""
    scores = {"bic": fitted.bic, "mdl": fitted.bic / math.log(2), "aic": fitted.aic}
    cpds = list(fitted.network.cpds.values())
    families = {cpd.family for cpd in cpds} if fitted.from_whole_rows else set()
    if families == {"table"}:
        tables = [cast(Floats, cast(Table, cpd).counts) for cpd in cpds]
        regrets = (regret(n.sum(), n.size) - regret(n.sum(), len(n)) for n in tables)
        scores["bdeu"] = sum(_dirichlet(counts, 1 / counts.size) for counts in tables)
        scores["k2"] = sum(_dirichlet(counts, 1.0) for counts in tables)
        scores["qnml"] = fitted.maximum_log_likelihood - sum(regrets)
    if families == {"gaussian"}:
        scores["bge"] = sum(_bge(cast(Moments, cast(Gaussian, cpd).moments)) for cpd in cpds)
    return scores


def _dirichlet(counts: Floats, each: float) -> float:
    """The log marginal likelihood with `each` virtual counts in every cell."""
    row, totals = each * counts.shape[1], counts.sum(1)
    cells = gammaln(counts[counts > 0] + each) - gammaln(each)
    return float(cells.sum() - (gammaln(totals[totals > 0] + row) - gammaln(row)).sum())


def _bge(moments: Moments) -> float:
    """As `engine.structure.scores.bge.Bge` states it."""
    rows, parents = moments.n[0], moments.mean.shape[1] - 1
    scale = moments.scatter[0] + 0.5 * np.eye(parents + 1)
    given, joint = np.linalg.slogdet(scale[:-1, :-1])[1], np.linalg.slogdet(scale)[1]
    shape = (parents + 3) / 2
    constant = gammaln(rows / 2 + shape) - gammaln(shape) + (parents + 1.5) * math.log(0.5)
    constant -= (rows * math.log(math.pi) + math.log1p(rows)) / 2
    return float(constant - given / 2 - (rows / 2 + shape) * (joint - given))
