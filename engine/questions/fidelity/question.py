"""A model's samples beside real rows."""

from collections.abc import Iterator, Mapping, Sequence
from typing import TypeVar

import numpy as np

from engine.arrays import Floats
from engine.cost import Cost, afford
from engine.data import Batch, Layout, concatenate
from engine.errors import InvalidInput, Notice, listing
from engine.inference.overflow import require_finite_draws
from engine.inference.rates import walk_cost
from engine.inference.sampling import sample
from engine.json_text import Json
from engine.model import Model
from engine.questions.fidelity.distances import Compared, are_counts
from engine.questions.options import FidelityOptions
from engine.questions.rows.coded_rows import CodedRows, Rows
from engine.questions.rows.row_warnings import summarised
from engine.reports.fidelity import Distance, Fidelity, Nearness

_MOST_PAIRED, _MOST_PAIRS, _MOST_NEAR = 100, 200, 2500
_MIX = np.uint64(0x9E3779B97F4A7C15)

Measured = TypeVar("Measured", bound=Distance)
Hashes = np.typing.NDArray[np.uint64]


def fidelity(model: Model, rows: Rows, options: FidelityOptions) -> Json:
    model.refuse_if_dynamic("`fidelity`", "Ask `evaluate`, or `sample`.")
    coded, rng = CodedRows(model, rows, options), np.random.default_rng(options.seed)
    afford(coded.cost(2, lambda *_: Cost()) + _cost(model, coded.count, options.n), "Lower `n`.")
    sent = set(coded.columns)
    names = [v.name for v in model.network.columns if v.name in sent]
    layout = Layout(model.network.layout.by_name[name] for name in names)
    # One stream for the choice of rows and one for the samples, so that neither moves the other.
    choosing, drawing = rng.spawn(2)
    chosen = np.zeros(coded.count, np.bool_)
    chosen[choosing.choice(coded.count, min(options.n, coded.count), replace=False)] = True
    kept, hashes, weights = list[Batch](), list[Hashes](), list[Floats]()

    def read() -> Iterator[Mapping[int, list[Notice]]]:
        start = 0
        for part, _ in coded.parts(2) if names else ():
            batch = part.batch.select(layout)
            counted = batch.row_weights > 0
            kept.append(batch.take(chosen[start : (start := start + batch.rows)] & counted))
            complete = batch.take(batch.observed(batch.incomplete) & counted)
            hashes.append(_hashes(complete))
            weights.append(complete.row_weights)
            yield from part.warnings_by_piece()

    warnings = [*coded.warnings, *summarised(read())]
    real = concatenate(kept) if kept else None
    if real is None or not (shown := [v for v in real.variables if not real.missing(v.name).all()]):
        message = "No row with a weight shows a column of this model, so nothing can be compared."
        raise InvalidInput("no_usable_rows", message)
    with np.errstate(over="ignore", invalid="ignore"):
        require_finite_draws(sampled := sample(model.network, options.n, drawing))
    copies, chance = _copies(_hashes(sampled.select(layout)), hashes, weights)
    compared = Compared(real.select(Layout(shown)), sampled.select(Layout(shown)))
    columns, pairs = list(map(compared.column, shown)), compared.pairs(shown[:_MOST_PAIRED])
    if others := [variable.name for variable in shown[_MOST_PAIRED:]]:
        message = f"Only the first {_MOST_PAIRED} columns were paired, and not {listing(others)}."
        warnings.append(Notice("columns_not_paired", message))
    near, apart = compared.nearness(_MOST_NEAR, rng) or (None, None)
    found = Fidelity(
        rows=real.rows,
        samples=options.n,
        mean_column=_mean(columns),
        mean_pair=_mean(pairs) if pairs else None,
        columns=_worst_first(columns),
        pairs=_worst_first(pairs)[:_MOST_PAIRS],
        nearness=Nearness(copies=copies, chance_copies=chance, sampled=near, real=apart),
    )
    return found.model_dump(mode="json") | {"warnings": warnings}


def _cost(model: Model, rows: int, count: int) -> Cost:
    columns, near = len(model.network.columns), min(rows, count, _MOST_NEAR)
    pairs = min(columns, _MOST_PAIRED) ** 2 / 2
    seconds = pairs * (1.5e-4 + 2e-8 * count) + columns * (1e-3 + 1e-6 * count + 4e-9 * near**2)
    states = sum(v.state_bytes + 50 * v.size for v in model.network.columns)
    own = Cost(seconds + 3e-7 * rows, 50 * rows + 60 * count * columns + 10 * states, states)
    return walk_cost(model.network, count) + own


def _hashes(rows: Batch) -> Hashes:
    found = np.zeros(rows.rows, np.uint64)
    # Adding zero turns −0.0 into 0.0.
    for cells in (*rows.codes.astype(np.uint64), *(rows.values + 0.0).view(np.uint64)):
        found = (found ^ cells) * _MIX + _MIX
        found ^= found >> np.uint64(29)
    return found


def _copies(sampled: Hashes, real: list[Hashes], weights: list[Floats]) -> tuple[float, float]:
    """The share of samples among the real rows, and by Good and Turing that of new real rows."""
    distinct, which = np.unique(np.concatenate(real), return_inverse=True)
    if not len(distinct):
        return 0.0, 0.0
    each = np.concatenate(weights)
    repeated = np.bincount(which, each if are_counts(each) else None)[which] > 1
    return float(np.isin(sampled, distinct).mean()), float(np.average(repeated, weights=each))


def _mean(measured: Sequence[Distance]) -> Distance:
    distance, chance = np.mean([(own.distance, own.chance) for own in measured], 0)
    return Distance(distance=distance, chance=chance)


def _worst_first(measured: Sequence[Measured]) -> list[Measured]:
    return sorted(measured, key=lambda own: round(own.chance - own.distance, 12))
