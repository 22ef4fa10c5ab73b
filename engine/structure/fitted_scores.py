"""The scores of a fitted network's graph, from the statistics that its CPDs keep."""

import math

from scipy.special import gammaln

from engine.arrays import Floats
from engine.learn.task import Fitted
from engine.structure.options import SearchOptions
from engine.structure.scores import PENALISED, SCORES
from engine.structure.scores.bge import bge_of
from engine.structure.scores.qnml import regret


def scores_of(fitted: Fitted) -> dict[str, float]:
    """Those that apply: the marginal likelihoods need complete rows and CPDs of one form."""
    scores = {"bic": fitted.bic, "mdl": fitted.bic / math.log(2), "aic": fitted.aic}
    if not fitted.from_whole_rows:
        return scores
    cpds = fitted.network.cpds.values()
    tables = [cpd.table.counts for cpd in cpds if cpd.table and cpd.table.counts is not None]
    if len(tables) == len(cpds):
        regrets = (regret(n.sum(), n.size) - regret(n.sum(), len(n)) for n in tables)
        scores["bdeu"] = sum(_dirichlet(counts, 1 / counts.size) for counts in tables)
        scores["k2"] = sum(_dirichlet(counts, 1.0) for counts in tables)
        scores["qnml"] = fitted.maximum_log_likelihood - sum(regrets)
    forms = (cpd.linear_gaussian for cpd in cpds)
    moments = [form.moments for form in forms if form and form.moments]
    if len(moments) == len(cpds):
        scores["bge"] = sum(bge_of(each, standardised=False) for each in moments)
        scores["bge_standardised"] = sum(map(bge_of, moments))
    return scores


def reported_score(fitted: Fitted, options: SearchOptions, searched: float) -> float:
    """A search's result as the fit scores it, or else `searched`, the figure that it maximised.

    The two differ for `bge`, whose customary prior is in the data's units; where a node has a
    `min_sd`; and where rounding or missing cells decide the variance of an exact regression.
    """
    if options.score == "bdeu" and options.ess != 1:
        return searched
    score = scores_of(fitted).get(options.score, searched)
    if options.penalty != 1 and options.score in PENALISED:
        fit = fitted.maximum_log_likelihood * SCORES[options.score].nat
        return fit - options.penalty * (fit - score)
    return score


def _dirichlet(counts: Floats, each: float) -> float:
    """The log marginal likelihood with `each` virtual counts in every cell."""
    row, totals = each * counts.shape[1], counts.sum(1)
    cells = gammaln(counts[counts > 0] + each) - gammaln(each)
    return float(cells.sum() - (gammaln(totals[totals > 0] + row) - gammaln(row)).sum())
