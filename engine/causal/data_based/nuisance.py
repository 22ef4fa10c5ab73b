"""The regressions behind a doubly robust estimate. No row is predicted by a fit that saw it."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import product

import numpy as np

from engine.arrays import CodedColumn, Flags, Floats
from engine.cost import checkpoint
from engine.cpd.additive.cpd import Additive
from engine.cpd.additive.fitting import AdditiveFit, fit_additive
from engine.cpd.base import Conditional
from engine.data import Batch
from engine.variables import Variable

FOLDS = 5
_RIDGE_ROWS = 10
_WILD_GAP, _MOST_WILD = 10, 0.1
"""Wild cells lie past a gap of so many times the others' spread, and are at most such a share."""

_RESPONSE, _ARM = "\0response", "\0arm"


def winsorised(cells: Floats) -> Floats:
    """With wild cells, such as a code of 99999, moved to just past the others, in their order.

    A fit that did not see such a cell would carry its slopes all the way there. A long tail has no
    such gap, and stays as it is.
    """
    found = cells * 1.0
    for sign in (1, -1):
        distinct, counts = np.unique(sign * found[~np.isnan(found)], return_counts=True)
        if len(distinct) < 3:
            break
        spreads = distinct[:-1] - distinct[(len(distinct) - 1) // 4]
        few = 1 - counts.cumsum()[:-1] / counts.sum() <= _MOST_WILD
        upper = np.arange(len(spreads)) >= (len(distinct) - 1) // 2
        if len(gaps := np.flatnonzero(few & upper & (np.diff(distinct) / _WILD_GAP > spreads))):
            last, wild = distinct[gaps[0]], distinct[gaps[0] + 1 :]
            moved = sign * found > last
            ranks = (1 + np.searchsorted(wild, sign * found[moved])) / len(wild)
            found[moved] = sign * (last + ranks * spreads[gaps[0]] / 4)
    return found


def covariates_of(rows: Batch, names: Sequence[str]) -> Batch:
    """Without gaps: being missing is one more state, or a flag beside a number's median."""
    variables = []
    columns: dict[str, CodedColumn] = {}
    for name in names:
        own, missing = rows.layout.by_name[name], rows.missing(name)
        cells = rows.column(name) if own.discrete else winsorised(rows.column(name))
        if own.discrete:
            own = Variable(name, (*own.states, *["\0missing"] * bool(missing.any())))
            cells = np.where(missing, own.size - 1, cells)
        elif missing.any():
            cells = np.where(
                missing, np.median(cells[~missing]) if not missing.all() else 0.0, cells
            )
            variables.append(flag := Variable(f"{name}\0missing", ("no", "yes")))
            columns[flag.name] = missing.astype(np.int64)
        variables.append(own if own.discrete else Variable(name))
        columns[name] = cells
    variables.append(constant := Variable("\0constant", ("one",)))
    columns[constant.name] = np.zeros(rows.rows, np.int64)
    # A fit that took a row for many would learn it by heart.
    return Batch.of(variables, columns, rows.row_weights / max(rows.row_weights.mean(), 1))


def beside(rows: Batch, variable: Variable, cells: CodedColumn) -> Batch:
    columns = {own.name: rows.column(own.name) for own in rows.variables} | {variable.name: cells}
    others = (own for own in rows.variables if own.name != variable.name)
    return Batch.of([*others, variable], columns, rows.row_weights)


def fitted(inputs: Batch, response: CodedColumn, states: int, among: Flags) -> AdditiveFit:
    """An additive model of a class of so many states, or of a number."""
    checkpoint()
    variable = Variable(_RESPONSE, tuple(map(str, range(states))))
    parents = tuple(own for own in inputs.variables if own.size != 1)
    rows = beside(inputs.take(among), variable, response[among])
    return fit_additive(Conditional(variable, parents), rows)


def folds(strata: CodedColumn, seed: int, count: int = FOLDS) -> Iterator[Flags]:
    """The held-out rows of each, with every stratum spread evenly."""
    places = np.lexsort((np.random.default_rng(seed).random(len(strata)), strata)).argsort()
    return (places % count == fold for fold in range(count))


def cross_fitted(
    inputs: Batch,
    response: CodedColumn,
    states: int,
    parts: Sequence[Flags],
    predict: Callable[[Additive, Batch], Floats],
    among: Flags | bool = True,
) -> Floats:
    """(…, N): `predict` on each part, by the fit on the others."""
    fits = (fitted(inputs, response, states, ~own & among).cpd for own in parts)
    return held_out(fits, inputs, parts, predict)


def held_out(
    fits: Iterable[Additive],
    inputs: Batch,
    parts: Sequence[Flags],
    predict: Callable[[Additive, Batch], Floats],
) -> Floats:
    """(…, N): `predict` on each part, by its own one of the `fits`."""
    found = [predict(cpd, inputs.take(own)) for cpd, own in zip(fits, parts, strict=True)]
    order = np.concatenate([np.flatnonzero(own) for own in parts]).argsort()
    return np.concatenate(found, -1)[..., order]


def arm_means(inputs: Batch, outcomes: Floats, arms: Flags, parts: Sequence[Flags]) -> Floats:
    """(2, N): each row's outcome in either arm. One fit has both, so that they share their curves.

    A smoother knows what it would say of each of its own rows without it, which spares the folds.
    """
    arm, shown = Variable(_ARM, ("control", "treated")), arms[0] | arms[1]

    def in_each(cpd: Additive, rows: Batch) -> Floats:
        return np.array(
            [cpd.normal_scores(beside(rows, arm, np.full(rows.rows, at)))[0] for at in (0, 1)]
        )

    fit = fitted(inputs := beside(inputs, arm, arms[1] * 1), outcomes, 0, shown)
    if fit.held_out is None or fit.held_out.shape[1] != shown.sum():
        return cross_fitted(inputs, outcomes, 0, parts, in_each, shown)
    found = in_each(fit.cpd, inputs)
    found[:, shown] += fit.held_out[0] - (found * arms).sum(0)[shown]
    return found


def stacked(means: Floats, outcomes: Floats, weights: Floats, parts: Sequence[Flags]) -> Floats:
    """(2, N): each arm's regression on both arms' `means`, under its `weights`, (2, N).

    That undoes the smoothers' shrinkage, and lends an arm the other's shape where it has few rows.
    """
    design = np.vstack([np.ones(len(outcomes)), means - means.mean(1)[:, None]])
    found, seen = means.copy(), np.nan_to_num(outcomes)
    for arm, part in product(range(2), parts):
        weighed, residuals = design * (weights[arm] * ~part), seen - means[arm]
        # A ridge worth a few rows keeps a small arm near its own fit.
        rows = weights[arm].sum() / np.count_nonzero(weights[arm])
        ridge = (
            _RIDGE_ROWS * rows * np.average(residuals**2, weights=weights[arm]) * np.diag([0, 1, 1])
        )
        slopes = np.linalg.lstsq(weighed @ design.T + ridge, weighed @ residuals)[0]
        found[arm, part] += slopes @ design[:, part]
    return found
