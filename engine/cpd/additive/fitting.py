"""From rows to an additive CPD: the curves, the pairs that they leave room for, and a spread."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy.special import logit

from engine.arrays import Floats, Ints
from engine.cpd.additive import terms
from engine.cpd.additive.cpd import Additive
from engine.cpd.additive.design import Sums
from engine.cpd.additive.likelihoods import Classes, Likelihood, LogSd, Normal, OrderedClasses
from engine.cpd.additive.smoothing import Smoother
from engine.cpd.base import Conditional
from engine.cpd.regression.exact_fits import FLOOR
from engine.cpd.regression.scores import gate_of, own_scores
from engine.data import Batch
from engine.variables import Variable

PAIRS = 20

_MOST_ROWS, _MOST_CELLS = 40_000, 2_000_000
"""The terms and their smoothing are chosen on so many. Their values are fitted on all."""
_STEPS, _ROUNDS_OF_PAIRS, _STEPS_WITH_PAIRS, _SETTLING = 8, 2, 5, 3
_ROWS_FOR_A_PAIR, _ROWS_FOR_A_SPREAD = 15, 50
_MOST_SPREAD_CURVES = 30
_MOST_LEVERAGE = 0.95


@dataclass(frozen=True, eq=False)
class AdditiveFit:
    """smoother: of its sums, which are `centre` + `unit` times the smoother's.

    held_out: for a number, (2, N): each row's mean and sd of the score, had it been left out.
    """

    cpd: Additive
    smoother: Smoother | None = None
    centre: float = 0.0
    unit: float = 1.0
    held_out: Floats | None = None


def fit_additive(node: Conditional, batch: Batch, pairs: int = PAIRS) -> AdditiveFit:
    """batch: rows with weight that show the whole family, and for a number no point mass."""
    if not batch.rows or node.variable.size == 1:
        return AdditiveFit(_flat(node))
    parents = sorted(
        (p for p in node.parents if p != gate_of(node)), key=lambda parent: parent.name
    )
    most = max(min(_MOST_ROWS, _MOST_CELLS // (len(parents) + 1)), 2000)
    some: Ints | slice = slice(None)
    if batch.rows > most:
        some = np.sort(np.random.default_rng(0).choice(batch.rows, most, replace=False))
    fit = _fit_class if node.variable.discrete else _fit_number
    return fit(node, parents, batch, some, pairs)


def _flat(node: Conditional) -> Additive:
    spread = None if node.variable.discrete else Sums.constant([0.0])
    return Additive(
        node.variable, node.parents, Sums.constant([0.0]), (0,) * node.variable.discrete, spread
    )


def _smoothed(
    parents: Sequence[Variable], batch: Batch, likelihood: Likelihood, pairs: int
) -> Smoother:
    smoother = Smoother([], batch, likelihood)
    smoother.run(0, 3)
    most = round(terms.MOST_COLUMNS / max(likelihood.outputs / 4, 1) ** (1 / 3))
    smoother.add(terms.curves(parents, batch, smoother.slopes, most))
    smoother.run(_STEPS)
    ranked = np.argsort(-np.round(np.log(smoother.priors.totals()), 6), kind="stable")
    if not (left := min(pairs, int(batch.total_weight // _ROWS_FOR_A_PAIR))):
        return smoother
    axes = terms.coarse_axes([smoother.shapes[at].term[0].parent for at in ranked[:50]], batch)
    candidates = terms.Pairs(axes, batch)
    for rounds in range(_ROUNDS_OF_PAIRS, 0, -1):
        found = candidates.best(smoother.slopes, smoother.design.terms, -(-left // rounds))
        if not found:
            break
        left -= len(found)
        smoother.add(found)
        smoother.run(_STEPS_WITH_PAIRS)
    return smoother


def _fit_class(
    node: Conditional, parents: Sequence[Variable], batch: Batch, some: Ints | slice, pairs: int
) -> AdditiveFit:
    outcomes, size = batch.column(node.name).astype(np.int64), node.variable.size
    whole: Classes | OrderedClasses = Classes(outcomes, size)
    if node.variable.ordered and size > 2:
        counts = np.bincount(outcomes, batch.row_weights, size) + 0.5
        whole = OrderedClasses(outcomes, logit(counts.cumsum()[:-1] / counts.sum()))
    smoother = _smoothed(parents, batch.take(some), chosen := whole.take(some), pairs)
    if isinstance(whole, OrderedClasses) and isinstance(chosen, OrderedClasses):
        whole.thresholds = chosen.thresholds
    smoother.use(batch, whole)
    # On the same rows, the values only have the variances' last change to follow.
    smoother.run(0, 1 if isinstance(some, slice) else _SETTLING)
    if isinstance(whole, Classes):
        return AdditiveFit(
            Additive(node.variable, node.parents, smoother.sums, whole.scored), smoother
        )
    cpd = Additive(node.variable, node.parents, smoother.sums, (), None, whole.thresholds)
    return AdditiveFit(cpd, smoother)


def _fit_number(
    node: Conditional, parents: Sequence[Variable], batch: Batch, some: Ints | slice, pairs: int
) -> AdditiveFit:
    """The spread is fitted to residuals of rows left out, so it includes the mean's own error."""
    scores, weights = own_scores(node, batch)[0], batch.row_weights
    centre = float(scores[0] + np.average(scores - scores[0], weights=weights))
    reach = np.abs(scores - centre).max() or (not node.variable.transform and abs(centre)) or 1.0
    unit = (
        float(reach * np.sqrt(np.average(((scores - centre) / reach) ** 2, weights=weights)))
        or reach
    )
    whole = Normal((scores - centre) / unit, np.ones(batch.rows))
    sample, chosen = batch.take(some), whole.take(some)
    smoother = _smoothed(parents, sample, chosen, pairs)
    spread = _spread(smoother, sample, _left_out(smoother, chosen))
    if spread.design.terms:
        # Half way toward weights of 1 / variance, which would trust the spread's own errors.
        whole.variances = np.exp(spread.at(batch)[0])
        smoother.use(sample, chosen := whole.take(some))
        chosen.refit(smoother.at, sample.row_weights, smoother.freedom)
        smoother.run(_SETTLING)
    whole.scale = chosen.scale
    smoother.use(batch, whole)
    smoother.run(0, 1)
    residuals = _left_out(smoother, whole)
    if spread.design.terms:
        spread = _spread(smoother, sample, residuals[some])
    log_sds = spread.at(batch)[0]
    ratio = np.average((residuals / np.exp(log_sds)) ** 2, weights=weights)
    scale = np.log(max(ratio, FLOOR / np.average(np.exp(2 * log_sds), weights=weights))) / 2
    sums = smoother.sums
    sums.values[:] *= unit
    sums.values[0, 0] += centre
    spread.values[0, 0] += scale + np.log(unit)
    held_out = np.stack([scores - unit * residuals, unit * np.exp(log_sds + scale)])
    return AdditiveFit(
        Additive(node.variable, node.parents, sums, (), spread), smoother, centre, unit, held_out
    )


def _left_out(smoother: Smoother, normal: Normal) -> Floats:
    return (normal.scores - smoother.at[0]) / (1 - smoother.leverages().clip(0, _MOST_LEVERAGE))


def _spread(mean: Smoother, batch: Batch, residuals: Floats) -> Sums:
    variance = max(float(np.average(residuals**2, weights=batch.row_weights)), 1e-8)
    if batch.total_weight < _ROWS_FOR_A_SPREAD or variance <= 1e-8:
        return Sums.constant([np.log(variance) / 2])
    ranked = np.argsort(-np.round(np.log(mean.priors.totals()), 6), kind="stable")
    parents = [term[0].parent for at in ranked if len(term := mean.shapes[at].term) == 1]
    axes = terms.coarse_axes(sorted(parents[:_MOST_SPREAD_CURVES], key=lambda own: own.name), batch)
    smoother = Smoother(
        terms.coarse_curves(axes, batch), batch, LogSd(residuals**2 / variance + 1e-4)
    )
    smoother.run(_STEPS, 1)
    found = smoother.sums
    found.values[0, 0] += np.log(variance) / 2
    return found
